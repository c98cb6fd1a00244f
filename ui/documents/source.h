#pragma once

#include "core/analysis/survey.h"

#include <QJsonObject>
#include <QString>

namespace ckptview::ui {

/// What a tab, or a side of a comparison, shows.
struct Source {
    QString path;
    SurveyOptions options;
    /// Where `path` is an adapter, the model to merge it into; else empty.
    QString base;

    /// Reads the indexes, so not on the UI thread.
    SurveyPtr open() const;
    /// What the user chose beside the path, for the next start.
    QJsonObject choices() const;
    void restore(const QJsonObject& choices);
    /// "epoch_3.pth", or "llama + adapter".
    QString name() const;
};

} // namespace ckptview::ui

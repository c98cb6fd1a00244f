#pragma once

#include "core/analysis/survey.h"
#include "core/layouts/browsing.h"
#include "ui/theme/icons.h"

#include <QString>

#include <functional>
#include <memory>
#include <vector>

namespace ckptview::ui {

/// Something that the palette can go to.
struct Destination {
    Glyph glyph = Glyph::Command;
    QString text;
    /// Faint, after the text; it is searched too.
    QString place;
    /// At the right: its kind, a shape or a shortcut.
    QString note;
    /// Runs on the UI thread. Empty for a row that only says something.
    std::function<void()> go;
};

/// All that can be searched. It is immutable, so the search can run on any thread.
struct Destinations {
    /// Tabs, recent files and commands, in the order that they are listed before anything is typed.
    std::vector<Destination> listed;
    /// Runs and checkpoints.
    std::vector<std::shared_ptr<const std::vector<PlaceEntry>>> entries;
    std::function<void(const QString& path)> open;
    std::function<void(const QString& typed)> openTyped;

    struct Tensors {
        SurveyPtr survey;
        QString tab;
        std::function<void(const QString& path)> select;
    };
    std::vector<Tensors> tensors;
};

/// The best of those that hold every word, and a last row that counts the rest.
std::vector<Destination> searchDestinations(const Destinations& all, const QString& words);

} // namespace ckptview::ui

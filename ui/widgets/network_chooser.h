#pragma once

#include "core/analysis/survey.h"

#include <QComboBox>

namespace ckptview::ui {

/// Which of a file's networks is taken as the model.
class NetworkChooser final : public QComboBox {
    Q_OBJECT

public:
    NetworkChooser();

    void setSurvey(const Survey& survey);

Q_SIGNALS:
    void optionsChosen(const ckptview::SurveyOptions& options);

private:
    SurveyOptions m_options;
};

} // namespace ckptview::ui

#pragma once

#include "core/report/table.h"
#include "ui/jobs.h"

#include <QWidget>

#include <functional>
#include <optional>
#include <vector>

class QBoxLayout;
class QLabel;

namespace ckptview::ui {

/// What stands in a tab instead of its pages: why, and a button for each next step.
class Notice final : public QWidget {
public:
    struct Step {
        QString text;
        std::function<void()> action;
    };

    Notice();

    /// With a mark, the first step is drawn as the one to take.
    void say(std::optional<Mark> mark, const QString& headline, const QString& text,
        const std::vector<Step>& steps);
    /// Its buttons call `ask` with "reload", or with a name for Document::commandRequested.
    void explain(const Failure& failure, const std::function<void(const QString&)>& ask);

private:
    QLabel* m_icon;
    QLabel* m_headline;
    QLabel* m_text;
    QBoxLayout* m_buttons;
};

} // namespace ckptview::ui

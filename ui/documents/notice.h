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
    /// Under the text, in place of the last one.
    void addRemark(const QString& remark);
    /// Its buttons call `ask` with "reload", or with a name for Document::commandRequested.
    /// `origin` is the path that the failure is of.
    void explain(
        const Failure& failure, const QString& origin, const std::function<void(const QString&)>& ask);

private:
    QLabel* m_icon;
    QLabel* m_headline;
    QLabel* m_text;
    QLabel* m_remark;
    QBoxLayout* m_buttons;
};

} // namespace ckptview::ui

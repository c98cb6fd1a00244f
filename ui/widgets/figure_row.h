#pragma once

#include "core/report/report.h"
#include "ui/theme/theme.h"

#include <QWidget>

#include <vector>

namespace ckptview::ui {

/// Figures side by side, each under its name. They wrap where the row is too narrow.
class FigureRow final : public QWidget {
public:
    explicit FigureRow(Type type = Type::Figure);

    /// A rule stands between groups.
    void setFacts(const std::vector<std::vector<Fact>>& groups);
    /// For the figure with that label.
    void explain(const QString& label, const QString& tooltip);

private:
    void arrange();
    void resizeEvent(QResizeEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

    Type m_type;
    std::vector<QWidget*> m_cards;
    std::vector<std::size_t> m_groupStarts;
    std::vector<QLine> m_rules;
};

} // namespace ckptview::ui

#include "ui/widgets/figure_row.h"

#include "ui/look.h"

#include <QPainter>

#include <algorithm>
#include <utility>

namespace ckptview::ui {

FigureRow::FigureRow(Type type)
    : m_type(type)
{
    setFixedHeight(0);
}

void FigureRow::setFacts(const std::vector<std::vector<Fact>>& groups)
{
    qDeleteAll(std::exchange(m_cards, {}));
    m_groupStarts.clear();
    const auto fit = [](QLabel* label, Type type) {
        label->setFont(fontOf(type));
        label->setWordWrap(false);
        const auto whole = label->text();
        label->setText(label->fontMetrics().elidedText(whole, Qt::ElideMiddle, px(220)));
        label->setToolTip(label->text() == whole ? "" : asTooltip(whole));
        return label;
    };
    for (const auto& facts : groups) {
        m_groupStarts.push_back(m_cards.size());
        for (const auto& fact : facts) {
            auto* column = columnOf({fit(dimLabel(oneLine(fact.label)), Type::Caption),
                fit(plainLabel(oneLine(fact.value)), m_type)});
            if (m_type == Type::Figure) {
                column->addWidget(fit(dimLabel(oneLine(fact.detail)), Type::Caption));
            }
            column->setSpacing(px(1));
            auto* card = m_cards.emplace_back(panelOf(column));
            card->setObjectName(oneLine(fact.label));
            card->setParent(this);
            card->show();
        }
    }
    arrange();
}

void FigureRow::explain(const QString& label, const QString& tooltip)
{
    if (auto* card = findChild<QWidget*>(label)) {
        card->setToolTip(asTooltip(tooltip));
    }
}

void FigureRow::arrange()
{
    const int leastGap = px(m_type == Type::Figure ? 22 : 16);
    const auto widthOf = [this](std::size_t first, std::size_t end, int gap) {
        int total = -gap;
        for (auto index = first; index < end; ++index) {
            total += m_cards[index]->sizeHint().width() + gap;
        }
        return total;
    };
    m_rules.clear();
    int y = 0;
    for (std::size_t first = 0; first < m_cards.size();) {
        auto end = first + 1;
        while (end < m_cards.size() && widthOf(first, end + 1, leastGap) <= width()) {
            ++end;
        }
        // A group that fits on the next line is not split.
        if (const auto start = *std::prev(std::ranges::upper_bound(m_groupStarts, end)); end < m_cards.size()
            && start > first + 2 && widthOf(start, m_cards.size(), leastGap) <= width()) {
            end = start;
        }
        const int gap = std::clamp((width() - widthOf(first, end, 0)) / static_cast<int>(end - first),
            leastGap, 2 * leastGap + px(4));
        const int height = m_cards[first]->sizeHint().height();
        for (int x = 0; first < end; ++first) {
            if (x > 0 && std::ranges::count(m_groupStarts, first) > 0) {
                m_rules.emplace_back(x - gap / 2, y, x - gap / 2, y + height);
            }
            m_cards[first]->setGeometry(x, y, m_cards[first]->sizeHint().width(), height);
            x += m_cards[first]->width() + gap;
        }
        y += height + (first < m_cards.size() ? px(m_type == Type::Figure ? 12 : 4) : 0);
    }
    setFixedHeight(y);
    update();
}

void FigureRow::resizeEvent(QResizeEvent* /*event*/)
{
    arrange();
}

void FigureRow::paintEvent(QPaintEvent* /*event*/)
{
    QPainter painter(this);
    painter.setPen(colours().divider);
    painter.drawLines(m_rules.data(), static_cast<int>(m_rules.size()));
}

} // namespace ckptview::ui

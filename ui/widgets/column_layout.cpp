#include "ui/widgets/column_layout.h"

#include "ui/jobs.h"
#include "ui/look.h"
#include "ui/widgets/cell_delegate.h"

#include <QGuiApplication>
#include <QHeaderView>
#include <QMenu>
#include <QScopedValueRollback>
#include <QScrollBar>

#include <algorithm>
#include <numeric>
#include <utility>

namespace ckptview::ui {

QVariantMap& hiddenColumns()
{
    static QVariantMap hidden;
    return hidden;
}

ColumnLayout::ColumnLayout(QTreeView* view)
    : m_view(view)
{
    QObject::connect(
        view->header(), &QHeaderView::sectionResized, view, [this](int section, int /*before*/, int size) {
            if (!m_isApplying && m_view->header()->underMouse()
                && QGuiApplication::mouseButtons() != Qt::NoButton
                && std::cmp_less(section, m_widths.size())) {
                m_isSizedByUser = true;
                m_widths[static_cast<std::size_t>(section)] = std::max(size, px(kRowHeight));
                apply();
            }
        });
}

void ColumnLayout::makeWide(QString name)
{
    m_name = std::move(name);
    m_view->header()->setMinimumSectionSize(0);
}

void ColumnLayout::measure(std::shared_ptr<const ArrangedTable> arranged, bool onlyWiden)
{
    releaseInBackground(std::exchange(m_arranged, std::move(arranged)));
    const auto& table = m_arranged->table;
    const auto metrics = m_view->fontMetrics();
    const int em = metrics.height();
    const auto unwanted = hidden();
    if (!onlyWiden) {
        m_needed.clear();
    }
    m_needed.resize(table.columns.size());
    m_isSizedByUser = m_isSizedByUser && m_widths.size() == m_needed.size();
    const QScopedValueRollback applying(m_isApplying, true);
    for (std::size_t index = 0; index < m_needed.size(); ++index) {
        const auto& column = table.columns[index];
        const auto& text = m_arranged->longest[index];
        const bool isShown = text && (index == 0 || !unwanted.contains(qs(column.title)));
        m_view->setColumnHidden(static_cast<int>(index), !isShown);
        const int cell = column.unit == Unit::Share || column.unit == Unit::Change
            ? CellDelegate::barCellWidth(metrics, column.unit)
            : metrics.horizontalAdvance(oneLine(text.value_or("")))
                + (index == 0 && table.mark ? 5 * em / 2 : 5 * em / 4);
        m_needed[index] = isShown
            ? std::max({m_needed[index], cell, metrics.horizontalAdvance(qs(column.title)) + 5 * em / 4})
            : 0;
        if (m_isSizedByUser && (m_widths[index] == 0 || !isShown)) {
            m_widths[index] = m_needed[index];
        }
    }
    fit();
}

/// The widest column of text takes the spare room, or gives way if there is too little.
void ColumnLayout::fit()
{
    if (m_isSizedByUser || m_needed.empty()) {
        apply();
        return;
    }
    const auto& columns = m_arranged->table.columns;
    const int room = m_view->viewport()->width();
    auto widths = m_needed;
    const auto spare = [&] { return room - std::accumulate(widths.begin(), widths.end(), 0); };
    // Names keep a third of the view, other text a sixth; past that the view scrolls.
    const auto excessOf = [&](std::size_t i) {
        return columns[i].unit == Unit::Text ? widths[i]
                - std::max(
                    room / (i == 0 ? 3 : 6), (isWide() && i > 0 ? 9 : 12) * m_view->fontMetrics().height())
                                             : 0;
    };
    while (spare() < 0) {
        std::size_t roomiest = 0;
        for (std::size_t i = 1; i < widths.size(); ++i) {
            roomiest = excessOf(i) > excessOf(roomiest) ? i : roomiest;
        }
        if (excessOf(roomiest) <= 0) {
            break;
        }
        widths[roomiest] -= std::min(excessOf(roomiest), -spare());
    }
    // Spare room goes at the end of the row if text is there, so that values stay near their names.
    std::size_t taker = 0;
    std::size_t last = 0;
    for (std::size_t i = 0; i < widths.size(); ++i) {
        taker = columns[i].unit == Unit::Text && widths[i] > widths[taker] ? i : taker;
        last = widths[i] > 0 ? i : last;
    }
    const auto unit = columns[last].unit;
    widths[!m_view->wordWrap() && unit != Unit::Number && unit != Unit::Count && unit != Unit::Bytes
            ? last
            : taker] += std::max(spare(), 0);
    m_widths = std::move(widths);
    apply();
}

void ColumnLayout::apply()
{
    const QScopedValueRollback applying(m_isApplying, true);
    m_mostSkipped = 0;
    int excess = std::accumulate(m_widths.begin(), m_widths.end(), 0) - m_view->viewport()->width();
    for (std::size_t i = 1; isWide() && i + 1 < m_widths.size() && excess > 0; ++i) {
        excess -= m_widths[i];
        m_mostSkipped += m_widths[i] > 0 ? 1 : 0;
    }
    m_skipped = std::min(m_skipped, m_mostSkipped);
    for (int column = 0, passed = 0; const int width : m_widths) {
        if (width > 0) {
            m_view->setColumnWidth(column, column > 0 && passed++ < m_skipped ? 0 : width);
        }
        ++column;
    }
    setUpScrollBar();
}

void ColumnLayout::scrollTo(int skipped)
{
    if (!m_isApplying && std::exchange(m_skipped, skipped) != skipped) {
        apply();
        m_view->viewport()->update();
    }
}

void ColumnLayout::setUpScrollBar() const
{
    if (!isWide()) {
        return;
    }
    auto* bar = m_view->horizontalScrollBar();
    const QSignalBlocker blocker(bar);
    bar->setRange(0, m_mostSkipped);
    bar->setSingleStep(1);
    bar->setPageStep(4);
    bar->setValue(m_skipped);
    if (const auto policy = m_mostSkipped > 0 ? Qt::ScrollBarAlwaysOn : Qt::ScrollBarAlwaysOff;
        policy != m_view->horizontalScrollBarPolicy()) {
        m_view->setHorizontalScrollBarPolicy(policy);
    }
}

void ColumnLayout::fillMenu(QMenu& menu)
{
    for (std::size_t index = 1; m_arranged && index < m_needed.size(); ++index) {
        const auto title = qs(m_arranged->table.columns[index].title);
        if (!m_arranged->longest[index]) {
            continue;
        }
        auto* action = menu.addAction(withoutMnemonics(title));
        action->setCheckable(true);
        action->setChecked(m_needed[index] > 0);
        QObject::connect(action, &QAction::toggled, m_view, [this, title](bool isShown) {
            auto titles = hidden();
            titles.removeAll(title);
            hiddenColumns()[m_name] = isShown ? titles : titles << title;
            measure(m_arranged, true);
        });
    }
}

} // namespace ckptview::ui

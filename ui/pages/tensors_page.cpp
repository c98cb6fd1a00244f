#include "ui/pages/tensors_page.h"

#include "core/analysis/reading_order.h"
#include "core/io/text.h"
#include "ui/look.h"
#include "ui/pages/inspector.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <QComboBox>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QTimer>

namespace ckptview::ui {
namespace {

bool holdsNonFinite(const std::optional<Statistics>& statistics)
{
    return statistics && statistics->nan + statistics->inf > 0;
}

} // namespace

TensorsPage::TensorsPage()
    : m_filter(filterBox("Filter by name, shape, type or role"))
    , m_tree(new QComboBox)
    , m_only(new Chip({"", Hue::SideA}))
    , m_nonFinite(new Chip({"!", Hue::Error}))
    , m_total(asideLabel())
    , m_view(new TableView)
    , m_inspector(new Inspector("Select a tensor to look inside it.", Qt::Horizontal))
{
    m_tree->setAccessibleName("Arrangement");
    // In the order of TensorTree.
    m_tree->addItems({"By module", "By module, repeats folded", "By group", "Flat"});
    m_nonFinite->setObjectName("nonFinite");
    m_nonFinite->setToolTip("Show only these");
    m_only->setObjectName("only");
    m_only->setToolTip("Show all tensors again");
    m_total->setObjectName("total");
    m_filter->setMaximumWidth(px(330));
    m_view->setProperty("primary", true);
    m_view->makeWide("tensors");
    m_view->hideAtFirst({"Share"});
    auto* columns = new QPushButton(glyphIcon(Glyph::Columns), "Columns");
    auto* menu = new QMenu(columns);
    menu->setObjectName("columns");
    columns->setMenu(menu);
    connect(menu, &QMenu::aboutToShow, this, [this, menu] {
        menu->clear();
        m_view->fillColumnMenu(*menu);
    });
    auto* tools = rowOf({{m_filter, 1}, m_only, m_nonFinite, {m_total, 1}, m_tree, columns});
    tools->setSpacing(px(kGap));
    tools->setContentsMargins(px(kGap), 0, px(kGap), 0);
    auto* list = panelOf(columnOf({tools, {m_view, 1}}));
    list->layout()->setContentsMargins(px(kGap), px(kGap), px(kGap), 0);
    // Below the list and not beside it, so that it hides no column.
    setLayout(ruledOf(Qt::Vertical, {splitterOf(Qt::Vertical, list, 11, m_inspector, 9)}));
    m_only->hide();
    m_nonFinite->hide();
    m_inspector->hide();

    connect(m_filter, &QLineEdit::textChanged, m_view, &TableView::setFilter);
    connect(m_tree, &QComboBox::currentIndexChanged, this, [this] { setResults(survey(), scan()); });
    connect(m_nonFinite, &QPushButton::toggled, this, &TensorsPage::applyFilters);
    connect(m_only, &QPushButton::toggled, this, &TensorsPage::applyFilters);
    connect(m_view, &TableView::presented, this,
        [this] { m_total->setText(qs(m_view->arranged().table.total)); });
    connect(m_view, &TableView::currentNodeChanged, this, &TensorsPage::inspect);
    connect(m_view, &TableView::sightChanged, this, [this] {
        std::vector<TensorId> tensors;
        for (const auto row : m_view->rowsInSight()) {
            tensors.push_back(tensorIdAt(row));
        }
        Q_EMIT tensorsInSight(tensors);
    });
}

void TensorsPage::select(TensorId tensor)
{
    m_filter->clear();
    m_nonFinite->setChecked(false);
    m_only->setChecked(false);
    m_view->setFocus();
    if (m_shownTree) {
        m_view->select(tensor);
    } else {
        m_wanted = tensor;
    }
}

void TensorsPage::showOnly(const QString& title, const std::vector<TensorId>& tensors)
{
    if (tensors.size() == 1) {
        select(tensors.front());
        return;
    }
    const auto chosen = std::make_shared<std::vector<bool>>(survey()->facts.size());
    for (const auto id : tensors) {
        (*chosen)[id] = true;
    }
    m_chosen = chosen;
    m_filter->clear();
    m_nonFinite->setChecked(false);
    m_only->setText(withoutMnemonics(fontMetrics().elidedText(title, Qt::ElideLeft, px(200))));
    m_only->setChecked(true);
    applyFilters();
    m_view->showTop();
    m_inspector->hide();
    m_view->setCurrentIndex({});
    m_view->setFocus();
}

TensorId TensorsPage::selectedTensor() const
{
    return m_view->currentNode() < m_view->arranged().table.rows ? tensorIdAt(m_view->currentNode())
                                                                 : kNoTensor;
}

void TensorsPage::inspect()
{
    const auto tensor = selectedTensor();
    if (std::exchange(m_inspected, tensor) == tensor) {
        return;
    }
    if (tensor == kNoTensor) {
        m_inspector->inspect({}, {});
    } else {
        if (m_inspector->isHidden()) {
            m_inspector->show();
            // Once the list has shrunk to make room.
            QTimer::singleShot(0, m_view, [view = m_view] { view->scrollTo(view->currentIndex()); });
        }
        m_inspector->inspect(
            oneLine(survey()->checkpoint->tensors[tensor].path), {{survey()->checkpoint, tensor}});
    }
}

void TensorsPage::applyFilters()
{
    m_only->setVisible(m_only->isChecked());
    const auto chosen = m_only->isChecked() ? m_chosen : nullptr;
    // One tensor from each block would stand under branches that say the same again.
    constexpr std::ptrdiff_t kMostListedFlat = 200;
    m_view->setFlat(chosen && std::ranges::count(*chosen, true) <= kMostListedFlat);
    const auto results = m_nonFinite->isChecked() ? scan() : nullptr;
    if (chosen || results) {
        m_view->setRowFilter([chosen, results](std::size_t row) {
            return (!chosen || (*chosen)[row]) && (!results || holdsNonFinite(results->statistics[row]));
        });
    } else {
        m_view->setRowFilter({});
    }
}

void TensorsPage::present(bool isNewSurvey)
{
    if (!m_shownTree && !survey()->trace.empty()) {
        const QSignalBlocker blocker(m_tree);
        m_tree->setCurrentIndex(static_cast<int>(TensorTree::Flat));
    }
    const auto tree = static_cast<TensorTree>(m_tree->currentIndex());
    prepare(
        [survey = survey(), scan = scan(), tree,
            known = isNewSurvey || tree != m_shownTree ? nullptr : m_outline,
            order = isNewSurvey ? nullptr : m_order] {
            auto table = tensorTable(survey, scan, known ? known : tensorOutline(*survey, tree));
            const auto ids = order ? std::vector<TensorId>() : readingOrder(*survey);
            table.order = order ? order : std::make_shared<const std::vector<NodeId>>(ids.begin(), ids.end());
            return std::pair(std::move(table),
                static_cast<std::size_t>(std::ranges::count_if(scan->statistics, holdsNonFinite)));
        },
        [this, tree](std::pair<Table, std::size_t> result) {
            releaseInBackground(std::exchange(m_outline, result.first.outline));
            m_order = result.first.order;
            m_shownTree = tree;
            m_view->setTable(std::move(result.first));
            if (std::exchange(m_nonFiniteCount, result.second) != result.second) {
                applyFilters();
            }
            m_nonFinite->setText(QString("%1 with NaN or infinity").arg(qs(withCommas(m_nonFiniteCount))));
            m_nonFinite->setVisible(m_nonFiniteCount > 0);
            if (m_wanted != kNoTensor) {
                m_view->select(std::exchange(m_wanted, kNoTensor));
            }
        });
}

} // namespace ckptview::ui

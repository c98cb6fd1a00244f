#include "ui/pages/tensors_page.h"

#include "core/io/text.h"
#include "ui/look.h"
#include "ui/pages/inspector.h"
#include "ui/widgets/table_view.h"

#include <QComboBox>
#include <QLineEdit>
#include <QPushButton>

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
    , m_nonFinite(new QPushButton)
    , m_view(new TableView)
    , m_inspector(new Inspector("Select a tensor to look inside it."))
{
    m_tree->setAccessibleName("Arrangement");
    // In the order of TensorTree.
    m_tree->addItems({"By module", "By module, repeats folded", "By group", "Flat"});
    m_nonFinite->setObjectName("nonFinite");
    m_nonFinite->setCheckable(true);
    m_nonFinite->setIcon(markIcon(Mark::Error));
    m_view->setProperty("primary", true);
    setLayout(columnOf({rowOf({{m_filter, 1}, m_nonFinite, m_tree}),
        {splitterOf(Qt::Horizontal, m_view, 2, m_inspector, 1), 1}}));
    m_nonFinite->hide();
    m_inspector->hide();

    connect(m_filter, &QLineEdit::textChanged, m_view, &TableView::setFilter);
    connect(m_tree, &QComboBox::currentIndexChanged, this, [this] { setResults(survey(), scan()); });
    connect(m_nonFinite, &QPushButton::toggled, this, &TensorsPage::applyNonFiniteFilter);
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
    m_view->setFocus();
    if (m_shownTree) {
        m_view->select(tensor);
    } else {
        m_wanted = tensor;
    }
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
        // Until a tensor is chosen, the statistics have the whole width.
        m_inspector->show();
        m_inspector->inspect(
            oneLine(survey()->checkpoint->tensors[tensor].path), {{survey()->checkpoint, tensor}});
    }
}

void TensorsPage::applyNonFiniteFilter()
{
    if (m_nonFinite->isChecked()) {
        m_view->setRowFilter(
            [scan = scan()](std::size_t row) { return holdsNonFinite(scan->statistics[row]); });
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
            known = isNewSurvey || tree != m_shownTree ? nullptr : m_outline] {
            return std::pair(tensorTable(survey, scan, known ? known : tensorOutline(*survey, tree)),
                static_cast<std::size_t>(std::ranges::count_if(scan->statistics, holdsNonFinite)));
        },
        [this, tree](std::pair<Table, std::size_t> result) {
            releaseInBackground(std::exchange(m_outline, result.first.outline));
            m_shownTree = tree;
            m_view->setTable(std::move(result.first));
            if (std::exchange(m_nonFiniteCount, result.second) != result.second) {
                applyNonFiniteFilter();
            }
            m_nonFinite->setText(
                QString("&Only the %1 with NaN or infinity").arg(qs(withCommas(m_nonFiniteCount))));
            m_nonFinite->setVisible(m_nonFiniteCount > 0);
            if (m_wanted != kNoTensor) {
                m_view->select(std::exchange(m_wanted, kNoTensor));
            }
        });
}

} // namespace ckptview::ui

#include "ui/pages/compare_page.h"

#include "core/analysis/compare/exceptions.h"
#include "core/analysis/compare/verdict.h"
#include "core/io/text.h"
#include "core/report/change_map.h"
#include "core/report/diff_report.h"
#include "ui/charts/heat_legend.h"
#include "ui/charts/layer_map_view.h"
#include "ui/charts/line_view.h"
#include "ui/pages/compare_header.h"
#include "ui/pages/inspector.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

namespace ckptview::ui {

namespace {

/// The worst of the comparison, for the banner.
std::pair<std::optional<Mark>, QString> judgementOf(const Diff& diff)
{
    const auto counts = diff.counts();
    const auto has = [&](Status status) { return counts[static_cast<std::size_t>(status)] > 0; };
    const auto isBroken = [&](std::optional<std::uint64_t> PairResult::* side) {
        return std::ranges::any_of(diff.rows, [side](const PairResult& row) { return row.*side > 0U; });
    };
    if (diff.plan->isOfTraces() && diff.isComplete) {
        return diff.firstDivergent() ? std::pair(Mark::Error, "The traces diverge.")
            : diff.hasDifferences()  ? std::pair(Mark::Warning, "Some records do not pair.")
                                     : std::pair(Mark::None, "The traces agree.");
    }
    if (const bool inA = isBroken(&PairResult::nonFiniteA), inB = isBroken(&PairResult::nonFiniteB);
        inA || inB) {
        return {Mark::Error,
            inA && inB ? "Both hold NaN or infinity."
                : inA  ? "A holds NaN or infinity."
                       : "B holds NaN or infinity."};
    }
    if (has(Status::Unreadable)) {
        return {Mark::Error, "Some tensors cannot be read."};
    }
    if (has(Status::OnlyA) || has(Status::OnlyB) || has(Status::OtherShape)) {
        return {Mark::Warning, "Names or shapes differ."};
    }
    if (!networkNote(*diff.plan).empty()) {
        return {Mark::Warning, "Only one side is a moving average."};
    }
    if (diff.isComplete && std::ranges::any_of(diff.plan->pairs, &DiffPlan::Pair::isKnownSame)) {
        return {Mark::Note, "All tensors pair; those in equal files are not checked for NaN."};
    }
    return diff.isComplete
        ? std::pair(std::optional(Mark::None), "All tensors pair, and none holds NaN or infinity.")
        : std::pair(std::nullopt, "Not all compared yet.");
}

QStringList dullColumnsOf(const DiffPlan& plan)
{
    QStringList titles{"NaN, Inf in A", "NaN, Inf in B", "Shape", "Type"};
    for (std::size_t row = 0; row < plan.pairs.size(); ++row) {
        const auto [a, b] = std::pair(plan.storedA(row), plan.storedB(row));
        if (a == nullptr || b == nullptr || a->shape != b->shape) {
            titles.removeAll("Shape");
        } else if (a->dtype != b->dtype) {
            titles.removeAll("Type");
        }
    }
    return titles;
}

std::vector<Fact> factsOfPair(const Table& table, NodeId row)
{
    std::vector<Fact> facts;
    for (const auto& column : table.columns) {
        if ((isOneOf(column.key, {"rel_l2", "max_abs", "cosine"}) && !column.cell(row).isBlank())
            || (column.key.starts_with("non_finite") && column.cell(row).number() > 0.0)) {
            facts.push_back({column.title, column.textAt(row)});
        }
    }
    return facts;
}

} // namespace

PreparedDiff PreparedDiff::of(const DiffPtr& diff, const PreparedDiff& earlier)
{
    const auto& plan = *diff->plan;
    auto notes = diffNotes(plan);
    for (const auto& survey : {plan.a, plan.b}) {
        if (!survey->warnings.empty()) {
            notes.push_back((survey == plan.a ? "⚠ A: " : "⚠ B: ") + listed(survey->warnings, 1));
        }
    }
    const bool isSamePlan = earlier.diff && earlier.diff->plan == diff->plan;
    auto table = diffTable(diff, isSamePlan ? earlier.table.outline : diffOutline(plan));
    table.order =
        isSamePlan ? earlier.table.order : std::make_shared<const std::vector<NodeId>>(pairOrder(plan));
    auto map = changeMap(diff, isSamePlan ? earlier.map->grid : pairGrid(plan, *table.order));
    const auto [mark, headline] = judgementOf(*diff);
    PreparedDiff prepared{diff, std::move(table), map, oneLine(verdictOf(*diff)), oneLine(joined(notes, " ")),
        mark, headline, isSamePlan ? earlier.advice : oneLine(loadStateDictAdvice(*diff))};
    if (!diff->isComplete && std::ranges::none_of(diff->rows, [](const PairResult& row) {
            return row.difference.has_value();
        })) {
        prepared.verdict = "No values are compared yet.";
    }
    prepared.dullColumns = isSamePlan ? earlier.dullColumns : dullColumnsOf(plan);
    // A matrix before a bias, which starts near zero and so always changes greatly.
    std::tuple<bool, bool, double> most;
    for (const auto& item : map->grid->items) {
        const auto [state, value] = map->read(item.id);
        const bool isBroken = state == LayerReading::State::NonFinite;
        if (const std::tuple rank(isBroken, value > 0 && plan.arrayA(item.id)->shape.size() > 1, value);
            rank > most) {
            std::tie(most, prepared.largest) = std::pair(rank, item.id);
        }
    }
    return prepared;
}

Table groupedSettings(const std::shared_ptr<const DiffPlan>& plan)
{
    auto table = settingTable(plan);
    const auto outline = std::make_shared<Outline>(table.rows);
    for (NodeId row = 0; const auto& setting : plan->settings) {
        const auto holder = beforeLast(setting.key, '/');
        outline->place(row++,
            holder.empty() ? std::vector<std::string_view>{setting.key}
                           : std::vector{holder, lastPart(setting.key, '/')});
    }
    table.outline = outline;
    table.emptyText = "No setting differs.";
    return table;
}

ComparePage::ComparePage()
    : m_largest(new LinkButton("Go to the largest change"))
    , m_banner(new Banner(rowOf({m_largest})))
    , m_header(new CompareHeader)
    , m_verdict(plainLabel())
    , m_notes(dimLabel())
    , m_caption(asideLabel())
    , m_legend(new HeatLegend)
    , m_map(new LayerMapView(200))
    , m_mapArea(scrolling(panelOf(columnOf({m_map}))))
    , m_mapPanel(panelOf(columnOf({headingRow("Layer map", m_caption, {m_legend}), m_mapArea})))
    , m_curve(new LineView)
    , m_order(new Segments("Order", {"By module", "Worst first"}))
    , m_filter(filterBox("Filter"))
    , m_view(new TableView)
    , m_settingsTitle(headingLabel())
    , m_settings(new TableView)
    , m_inspector(new Inspector("Select a tensor to see how it changed.", Qt::Vertical))
{
    setObjectName("compare");
    m_banner->findChild<QLabel*>("verdict")->setObjectName("advice");
    m_verdict->setObjectName("verdict");
    m_verdict->setFont(fontOf(Type::Verdict));
    m_mapPanel->layout()->setSpacing(0);
    m_curve->setFixedHeight(10 * fontMetrics().height());
    auto* upper = sectionOf(columnOf({m_verdict, m_notes, m_mapPanel, m_curve}));
    upper->layout()->setContentsMargins(px(kPadding), px(12), px(kPadding), px(kGap));
    upper->layout()->setSpacing(px(4));
    auto* main = panelOf(ruledOf(Qt::Vertical, {upper, {makeList(), 1}}));
    auto* column = columnOf({m_banner, m_header, ruleOf(Qt::Horizontal),
        {splitterOf(Qt::Horizontal, main, 66, makeSide(), 34), 1}});
    column->setContentsMargins(0, 0, 0, 0);
    column->setSpacing(0);
    setLayout(column);
    m_curve->hide();

    connect(m_largest, &QPushButton::clicked, this, [this] { reveal(m_shown.largest); });
    connect(m_map, &LayerMapView::itemChosen, this, &ComparePage::reveal);
    connect(m_filter, &QLineEdit::textChanged, m_view, &TableView::setFilter);
    connect(m_view, &TableView::currentNodeChanged, this, &ComparePage::inspect);
    connect(m_curve, &LineView::columnActivated, this,
        [this](std::size_t index) { reveal(static_cast<NodeId>(m_curveRows.at(index))); });
}

QWidget* ComparePage::makeList()
{
    auto* chips = rowOf({});
    for (std::size_t status = 0; auto*& chip : m_chips) {
        chips->addWidget(chip = new Chip(signOf(static_cast<Status>(status))));
        chip->setObjectName(qs(nameOf(static_cast<Status>(status++))));
        chip->setToolTip("Show only these");
        chip->hide();
        connect(chip, &QPushButton::toggled, this, &ComparePage::applyStatusFilter);
    }
    connect(m_order, &Segments::chosen, this, &ComparePage::applyOrder);
    m_filter->setMaximumWidth(px(170));
    chips->addStretch(1);
    chips->addWidget(m_order);
    chips->addWidget(m_filter, 9);
    chips->setContentsMargins(px(kGap), 0, px(kGap), 0);
    m_view->setProperty("primary", true);
    m_view->makeWide("compare");
    auto* panel = panelOf(columnOf({chips, {m_view, 1}}));
    panel->layout()->setContentsMargins(px(kGap), px(kGap), px(kGap), 0);
    return panel;
}

QWidget* ComparePage::makeSide()
{
    auto* all = new LinkButton("Show all");
    connect(all, &QPushButton::clicked, this, &ComparePage::settingsRequested);
    m_settings->fitToRows(7);
    auto* settings = panelOf(ruledOf(Qt::Vertical,
        {sectionOf(columnOf({rowOf({{m_settingsTitle, 1}, all}), m_settings})), panelOf(rowOf({}))}));
    auto* column = columnOf({settings, {m_inspector, 1}});
    column->setSpacing(0);
    return panelOf(column);
}

void ComparePage::resizeEvent(QResizeEvent* /*event*/)
{
    m_mapArea->setFixedHeight(std::min(m_map->height(), height() * 3 / 10));
    // In a low window the inspector needs the room, and the settings have a page of their own.
    m_settings->parentWidget()->parentWidget()->setVisible(
        m_shown.diff && !m_shown.diff->plan->settings.empty() && height() > px(680));
}

void ComparePage::presentPlan()
{
    const auto& plan = *m_shown.diff->plan;
    const auto count = plan.settings.size();
    m_header->present(plan);
    m_view->hideAtFirst(m_shown.dullColumns);
    m_settings->setTable(groupedSettings(m_shown.diff->plan));
    m_settingsTitle->setText(qs(counted(count, "setting")) + (count == 1 ? " differs" : " differ"));
    if (isOfQuantizing(plan)) {
        applyOrder(1);
    }
    m_curve->setVisible(plan.isOfTraces());
    m_mapPanel->setHidden(m_shown.map->rows.empty());
    m_inspected = kTopNode;
    m_inspector->inspect({}, {});
    resizeEvent(nullptr);
}

void ComparePage::present(PreparedDiff prepared)
{
    const bool isNewPlan = !m_shown.diff || m_shown.diff->plan != prepared.diff->plan;
    releaseInBackground(std::make_shared<PreparedDiff>(std::exchange(m_shown, std::move(prepared))));
    const auto& diff = *m_shown.diff;
    m_banner->say(m_shown.mark, m_shown.advice, m_shown.headline);
    m_largest->setMark(m_shown.mark.value_or(Mark::Note));
    m_largest->setVisible(m_shown.largest != kTopNode);
    m_verdict->setText(m_shown.verdict);
    m_verdict->setFont(fontOf(m_shown.verdict.size() > 170 ? Type::Strong
            : m_shown.verdict.size() > 90                  ? Type::Heading
                                                           : Type::Verdict));
    setOrHide(m_notes, m_shown.notes);
    m_caption->setText("relative change of " + qs(m_shown.map->caption()));
    m_legend->setMap(*m_shown.map);
    m_map->setMap(m_shown.map);
    m_view->setTable(m_shown.table);
    for (std::size_t status = 0; const auto count : diff.counts()) {
        auto* chip = m_chips.at(status);
        chip->setText(qs(withCommas(count)) + " " + qs(titleOf(static_cast<Status>(status++))));
        chip->setVisible(count > 0 || chip->isChecked());
    }
    applyStatusFilter();
    if (isNewPlan) {
        presentPlan();
    }
    inspect();
    if (diff.plan->isOfTraces()) {
        m_curveRows.clear();
        m_curve->setChart(errorByDepth(diff, &m_curveRows));
    }
    const auto first = diff.firstDivergent();
    if (diff.isComplete
        && (first || (m_shown.largest != kTopNode && !m_hasSelected && m_view->currentNode() == kTopNode))) {
        m_view->select(first ? static_cast<NodeId>(*first) : m_shown.largest);
    }
}

void ComparePage::applyOrder(int order)
{
    m_order->setCurrent(order);
    m_view->showTop();
    m_view->setFlat(order == 1);
    m_view->sortBy(order == 1 ? "rel_l2" : "", Qt::DescendingOrder);
}

void ComparePage::applyStatusFilter()
{
    std::array<bool, kStatusCount> isWanted{};
    std::ranges::transform(m_chips, isWanted.begin(), &QPushButton::isChecked);
    if (std::ranges::count(isWanted, true) == 0) {
        m_view->setRowFilter({});
    } else {
        m_view->setRowFilter([diff = m_shown.diff, isWanted](std::size_t row) {
            return row < diff->rows.size() && isWanted.at(static_cast<std::size_t>(diff->rows[row].status));
        });
    }
}

void ComparePage::reveal(NodeId row)
{
    m_hasSelected = true;
    if (m_view->arranged().arrangement.positionOf(row) == kTopNode) {
        m_filter->clear();
        for (auto* chip : m_chips) {
            chip->setChecked(false);
        }
    }
    m_view->select(row);
}

bool ComparePage::select(const QString& name)
{
    const auto& plan = *m_shown.diff->plan;
    const auto found =
        std::ranges::find_if(plan.pairs, [&, wanted = name.toStdString()](const DiffPlan::Pair& pair) {
            return pair.name == wanted
                || (pair.a != kNoTensor && plan.a->checkpoint->tensors[pair.a].path == wanted)
                || (pair.b != kNoTensor && plan.b->checkpoint->tensors[pair.b].path == wanted);
        });
    if (found != plan.pairs.end()) {
        reveal(static_cast<NodeId>(found - plan.pairs.begin()));
    }
    return found != plan.pairs.end();
}

void ComparePage::inspect()
{
    const auto& plan = *m_shown.diff->plan;
    const auto node = m_view->currentNode() < std::min(plan.pairs.size(), m_view->arranged().table.rows)
        ? m_view->currentNode()
        : kTopNode;
    if (std::exchange(m_inspected, node) != node) {
        m_map->setCurrent(node);
        TensorSides sides;
        QString title;
        if (node != kTopNode) {
            const auto& pair = plan.pairs[node];
            sides = sidesOf(m_shown.diff->plan, node);
            title = oneLine(pair.name)
                + (pair.a == kNoTensor        ? " (only in B)"
                        : pair.b == kNoTensor ? " (only in A)"
                                              : "");
        }
        m_inspector->inspect(title, std::move(sides));
    }
    if (node != kTopNode && plan.isComparable(node)) {
        m_inspector->setFigures(factsOfPair(m_shown.table, node));
    }
}

} // namespace ckptview::ui

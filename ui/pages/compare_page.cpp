#include "ui/pages/compare_page.h"

#include "core/analysis/compare/verdict.h"
#include "core/io/error.h"
#include "core/io/text.h"
#include "core/report/diff_report.h"
#include "ui/charts/line_view.h"
#include "ui/look.h"
#include "ui/pages/inspector.h"
#include "ui/widgets/table_view.h"

#include <QCheckBox>
#include <QLineEdit>
#include <QPushButton>
#include <QTabWidget>

namespace ckptview::ui {
namespace {

std::optional<double> toleranceIn(const QLineEdit* edit)
{
    if (edit->text().trimmed().isEmpty()) {
        return std::nullopt;
    }
    bool isNumber = false;
    const double value = edit->text().toDouble(&isNumber);
    if (!isNumber || !(value >= 0)) {
        throw Error("\"" + edit->text().toStdString()
            + "\" is not a tolerance; write a number from 0 up, such as 1e-5.");
    }
    return value;
}

} // namespace

PreparedDiff PreparedDiff::of(const DiffPtr& diff, const PreparedDiff& earlier)
{
    const auto& plan = *diff->plan;
    auto notes = plan.notes;
    notes.push_back(loadStateDictAdvice(*diff));
    for (const auto& survey : {plan.a, plan.b}) {
        if (!survey->warnings.empty()) {
            notes.push_back((survey == plan.a ? "⚠ A: " : "⚠ B: ") + listed(survey->warnings, 1));
        }
    }
    const bool isSamePlan = earlier.diff && earlier.diff->plan == diff->plan;
    return {diff, diffTable(diff, isSamePlan ? earlier.table.outline : diffOutline(plan)),
        oneLine(verdictOf(*diff)), oneLine(joined(notes, " ")).trimmed()};
}

ComparePage::ComparePage(const DiffOptions& options, const QString& mapping)
    : m_verdict(headingLabel())
    , m_notes(dimLabel())
    , m_filter(filterBox("Filter"))
    , m_atol(new QLineEdit)
    , m_rtol(new QLineEdit)
    , m_mapping(new QLineEdit)
    , m_all(new QCheckBox("&All tensors"))
    , m_curve(new LineView)
    , m_view(new TableView)
    , m_settings(new TableView)
    , m_inspector(new Inspector("Select a tensor to see how it changed."))
    , m_side(new QTabWidget)
{
    m_verdict->setObjectName("verdict");
    m_view->setProperty("primary", true);
    m_curve->setFixedHeight(10 * fontMetrics().height());
    auto* chips = rowOf({{m_filter, 1}});
    for (auto*& chip : m_chips) {
        chips->addWidget(chip = new QPushButton);
        chip->setObjectName(qs(nameOf(static_cast<Status>(&chip - m_chips.data()))));
        chip->setCheckable(true);
        chip->setToolTip("Show only these");
        chip->hide();
        connect(chip, &QPushButton::toggled, this, &ComparePage::applyStatusFilter);
    }
    auto* byChange = new QPushButton("Sort by chan&ge");
    chips->addWidget(byChange);
    m_side->setAccessibleName("Settings and the selected pair");
    m_side->addTab(panelOf(columnOf({m_settings}), 6), "Settings");
    m_side->addTab(panelOf(columnOf({m_inspector}), 6), "Selected pair");
    setLayout(columnOf({m_verdict, m_notes, makeOptionRow(options, mapping), m_curve,
        {splitterOf(Qt::Horizontal, panelOf(columnOf({chips, {m_view, 1}})), 3, m_side, 2), 1}}));
    m_curve->hide();

    connect(byChange, &QPushButton::clicked, this, [this] { m_view->sortBy("rel_l2", Qt::DescendingOrder); });
    connect(m_filter, &QLineEdit::textChanged, m_view, &TableView::setFilter);
    connect(m_view, &TableView::currentNodeChanged, this, &ComparePage::inspect);
    connect(m_curve, &LineView::columnActivated, this,
        [this](std::size_t column) { m_view->select(static_cast<NodeId>(m_curveRows.at(column))); });
}

QLayout* ComparePage::makeOptionRow(const DiffOptions& options, const QString& mapping)
{
    for (const auto& [edit, value, name] :
        {std::tuple(m_atol, options.atol, "atol"), std::tuple(m_rtol, options.rtol, "rtol")}) {
        edit->setObjectName(name);
        edit->setText(value ? QString::number(*value) : "");
        edit->setFixedWidth(6 * fontMetrics().height());
        edit->setToolTip("A value is close where |b − a| is at most atol + rtol × |a|");
    }
    m_mapping->setObjectName("mapping");
    m_mapping->setText(mapping);
    m_mapping->setPlaceholderText("REGEX=REPLACEMENT, with spaces between several");
    m_all->setChecked(options.all);
    m_all->setToolTip("Also compare optimizer state and the other tensors outside the model");
    m_appliedOptions =
        QStringList{m_atol->text(), m_rtol->text(), mapping, options.all ? "all" : ""}.join('\n');
    auto* swap = new QPushButton("S&wap sides");
    for (auto* edit : {m_atol, m_rtol, m_mapping}) {
        connect(edit, &QLineEdit::editingFinished, this, &ComparePage::readOptions);
    }
    connect(m_all, &QCheckBox::toggled, this, &ComparePage::readOptions);
    connect(swap, &QPushButton::clicked, this, &ComparePage::swapRequested);
    return rowOf({labelFor("a&tol", m_atol), m_atol, labelFor("&rtol", m_rtol), m_rtol,
        labelFor("&Map names", m_mapping), {m_mapping, 1}, m_all, swap});
}

void ComparePage::readOptions()
{
    const auto typed =
        QStringList{m_atol->text(), m_rtol->text(), m_mapping->text(), m_all->isChecked() ? "all" : ""}.join(
            '\n');
    if (std::exchange(m_appliedOptions, typed) == typed) {
        return;
    }
    try {
        DiffOptions options{m_all->isChecked(), toleranceIn(m_atol), toleranceIn(m_rtol)};
        for (const auto& rule : m_mapping->text().split(' ', Qt::SkipEmptyParts)) {
            options.renamings.emplace_back(rule.toStdString());
        }
        Q_EMIT optionsChosen(options, m_mapping->text());
    } catch (const Error& error) {
        showError(this, error.what());
    }
}

void ComparePage::present(PreparedDiff prepared)
{
    const bool isNewPlan = !m_shown.diff || m_shown.diff->plan != prepared.diff->plan;
    releaseInBackground(std::make_shared<PreparedDiff>(std::exchange(m_shown, std::move(prepared))));
    const auto& diff = *m_shown.diff;
    const auto& plan = *diff.plan;
    m_verdict->setText(m_shown.verdict);
    setOrHide(m_notes, m_shown.notes);
    m_view->setTable(m_shown.table);
    for (std::size_t status = 0; const auto count : diff.counts()) {
        auto* chip = m_chips.at(status);
        chip->setText(qs(withCommas(count)) + " " + qs(titleOf(static_cast<Status>(status++))));
        chip->setVisible(count > 0 || chip->isChecked());
    }
    applyStatusFilter();
    if (isNewPlan) {
        m_settings->setTable(settingTable(diff.plan));
        m_side->setTabText(0,
            plan.settings.empty() ? "No setting differs"
                                  : qs(counted(plan.settings.size(), "setting"))
                    + (plan.settings.size() == 1 ? " differs" : " differ"));
        if (plan.settings.empty()) {
            m_side->setCurrentIndex(1);
        }
        for (auto* edit : {m_atol, m_rtol}) {
            edit->setPlaceholderText(plan.isOfTraces() ? "by dtype" : "0");
        }
        m_curve->setVisible(plan.isOfTraces());
        inspect();
    }
    if (plan.isOfTraces()) {
        m_curveRows.clear();
        m_curve->setChart(errorByDepth(diff, &m_curveRows));
        if (const auto first = diff.firstDivergent(); first && diff.isComplete) {
            m_view->select(static_cast<NodeId>(*first));
        }
    }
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

void ComparePage::select(const QString& name)
{
    const auto& pairs = m_shown.diff->plan->pairs;
    if (const auto found = std::ranges::find(pairs, name.toStdString(), &DiffPlan::Pair::name);
        found != pairs.end()) {
        m_view->select(static_cast<NodeId>(found - pairs.begin()));
    }
}

void ComparePage::inspect()
{
    const auto& plan = *m_shown.diff->plan;
    const auto node = m_view->currentNode();
    if (node >= plan.pairs.size() || node >= m_view->arranged().table.rows) {
        m_inspector->inspect({}, {});
        return;
    }
    const auto& pair = plan.pairs[node];
    std::vector<Inspector::Side> sides{{plan.a->checkpoint, pair.a}, {plan.b->checkpoint, pair.b}};
    std::erase_if(sides, [](const auto& side) { return side.tensor == kNoTensor; });
    m_side->setCurrentIndex(1);
    m_inspector->inspect(oneLine(pair.name)
            + (pair.a == kNoTensor        ? " (only in B)"
                    : pair.b == kNoTensor ? " (only in A)"
                                          : ""),
        std::move(sides));
}

} // namespace ckptview::ui

#include "ui/pages/timeline_page.h"

#include "core/analysis/runs/run_logs.h"
#include "core/conventions/words.h"
#include "core/io/text.h"
#include "core/report/run_charts.h"
#include "core/report/run_report.h"
#include "core/report/runs_report.h"
#include "ui/charts/curve_board.h"
#include "ui/look.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <QAction>
#include <QMenu>
#include <QSplitter>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

namespace ckptview::ui {

PreparedRuns PreparedRuns::of(std::vector<RunPtr> runs, const std::optional<Goal>& goal, bool isSeveral)
{
    const auto set = setOf(std::move(runs), goal);
    PreparedRuns prepared{set, curveChartsOf(*set),
        isSeveral ? runsTable(set) : timelineTable(set->runs.front(), set->bests.front()), eventTable(set),
        runSettingsTable(set, true), logTable(set)};
    if (isSeveral) {
        prepared.main.style = [](std::size_t row) { return row; };
        const auto status = std::ranges::find(prepared.main.columns, "status", &Column::key);
        status->mark = [set](std::size_t row) { return statusOf(*set->runs[row]); };
    }
    // The sentence wraps, so it comes first, with what it is about.
    auto& events = prepared.events;
    auto message = events.columns.back();
    message.display = [text = message.cell, run = events.columns[1].cell, isSeveral](std::size_t row) {
        return (isSeveral ? run(row).text() + ": " : "") + text(row).text();
    };
    events.columns.pop_back();
    for (auto& column : events.columns) {
        column.shown = column.key.empty() ? column.shown : Shown::Nowhere;
    }
    events.columns.insert(events.columns.begin(), std::move(message));
    events.emptyText = std::ranges::all_of(set->runs, &Run::isMeasured)
        ? "Nothing happened that should not."
        : "Nothing so far; the values are not all checked yet.";
    for (const auto& run : set->runs) {
        for (auto& name : metricNamesOf(*run)) {
            if (prepared.goals.size() < 200
                && std::ranges::find(prepared.goals, name) == prepared.goals.end()) {
                prepared.goals.push_back(std::move(name));
            }
        }
    }
    return prepared;
}

TimelinePage::TimelinePage()
    : m_openGood(new QPushButton("Open the last &good one"))
    , m_compareBad(new QPushButton("See what &broke"))
    , m_banner(new Banner(rowOf({m_openGood, m_compareBad})))
    , m_headline(plainLabel())
    , m_board(new CurveBoard(m_headline))
    , m_goal(new QComboBox)
    , m_goalRow(panelOf(rowOf({labelFor("Best b&y", m_goal), m_goal})))
    , m_tabs(new QTabWidget)
    , m_main(new TableView)
    , m_events(new TableView)
    , m_settings(new TableView)
    , m_logs(new TableView)
{
    m_headline->setObjectName("headline");
    m_headline->setFont(fontOf(Type::Verdict));
    m_compareBad->setObjectName("compareBad");
    m_compareBad->setToolTip("Compare the last checkpoint without findings with the first that has some");
    m_goal->setObjectName("goal");
    m_goal->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_goal->setMinimumContentsLength(14);
    m_main->setProperty("primary", true);
    m_main->setFrameShape(QFrame::NoFrame);
    m_events->wrapText();

    connect(m_board, &CurveBoard::dotActivated, this, &TimelinePage::open);
    connect(m_board, &CurveBoard::dotPicked, this, &TimelinePage::pick);
    connect(
        m_goal, &QComboBox::activated, this, [this] { Q_EMIT goalChosen(m_goal->currentData().toString()); });
    connect(m_openGood, &QPushButton::clicked, this,
        [this] { open(m_worst, m_set->runs[m_worst]->lastGood().value_or(0)); });
    connect(m_compareBad, &QPushButton::clicked, this, [this] {
        const auto& run = *m_set->runs[m_worst];
        Q_EMIT pairChosen(fromPath(run.points[run.lastGood().value_or(0)].path),
            fromPath(run.points[run.firstBad().value_or(0)].path), {});
    });
    connect(m_events, &TableView::nodeActivated, this, [this](std::size_t row) {
        for (std::size_t run = 0; run < m_set->runs.size(); row -= m_set->runs[run++]->events.size()) {
            if (row < m_set->runs[run]->events.size()) {
                open(run, m_set->runs[run]->events[row].point.value_or(SIZE_MAX));
                return;
            }
        }
    });
}

void TimelinePage::build(QWidget* lower)
{
    auto* menu = new QMenu(this);
    // The window's own commands, so that both places do the same.
    for (const QString name : {"Export CSV", "Export all tables as CSV", "Save HTML report"}) {
        menu->addAction(name + "…", this, [this, name] { window()->findChild<QAction*>(name)->trigger(); });
    }
    menu->addAction("Save the curves as PNG…", this,
            [this] {
                m_tabs->setCurrentIndex(0);
                m_board->savePicture();
            })
        ->setObjectName("Save the curves as PNG");
    auto* exporter = new QPushButton(glyphIcon(Glyph::Export), "E&xport");
    exporter->setMenu(menu);
    auto* corner = panelOf(rowOf({exporter}));
    corner->layout()->setContentsMargins(0, px(3), px(kPadding), px(3));

    auto* halves = static_cast<QSplitter*>(splitterOf(Qt::Vertical, m_board, 11, lower, 9));
    halves->setHandleWidth(1);
    auto* curves = columnOf({m_banner, {halves, 1}});
    curves->setSpacing(0);
    m_tabs->setAccessibleName("Views of the runs");
    m_tabs->setCornerWidget(corner);
    m_tabs->addTab(panelOf(curves), "Curves");
    for (const auto& [view, title] :
        {std::pair(m_events, "Findings"), {m_settings, "Settings"}, {m_logs, "Logs"}}) {
        m_tabs->addTab(sectionOf(columnOf({view})), title);
    }
    setLayout(columnOf({m_tabs}));
    layout()->setContentsMargins(0, 0, 0, 0);
    for (int tab = 0; tab < m_tabs->count(); ++tab) {
        auto* action = new QAction(this);
        action->setShortcut(QKeySequence(QString("Alt+%1").arg(tab + 1)));
        connect(action, &QAction::triggered, this, [this, tab] { m_tabs->setCurrentIndex(tab); });
        addAction(action);
    }
}

void TimelinePage::present(PreparedRuns prepared)
{
    auto before = std::exchange(m_set, prepared.set);
    showVerdict();
    showGoals(prepared.goals);
    m_tabs->setTabText(
        1, prepared.events.rows == 0 ? "Findings" : qs(fmt::format("Findings\t{}", prepared.events.rows)));
    const bool hasFaults =
        std::ranges::any_of(m_set->runs, [](const RunPtr& run) { return !logFaultsOf(*run).empty(); });
    m_tabs->setTabIcon(3, hasFaults ? markIcon(Mark::Warning) : QIcon());
    m_board->setCharts(std::move(prepared.charts));
    m_main->setTable(std::move(prepared.main));
    m_events->setTable(std::move(prepared.events));
    m_settings->setTable(std::move(prepared.settings));
    m_logs->setTable(std::move(prepared.logs));
    presentOwn(before);
    releaseInBackground(std::move(before));
}

void TimelinePage::showVerdict()
{
    const auto& runs = m_set->runs;
    const auto harm = [](const RunPtr& run) { return statusOf(*run).value_or(Mark::Note); };
    // A run with a mere note must not speak for one that is not checked yet.
    const auto rank = [&](const RunPtr& run) {
        return std::pair(harm(run), harm(run) == Mark::Note && !run->isMeasured());
    };
    m_worst = static_cast<std::size_t>(std::ranges::max_element(runs, {}, rank) - runs.begin());
    const auto& run = *runs[m_worst];
    const auto troubled = static_cast<std::uint64_t>(
        std::ranges::count_if(runs, [&](const RunPtr& each) { return harm(each) >= Mark::Warning; }));
    auto text = verdictOf(run);
    if (runs.size() > 1 && troubled > 0) {
        text = m_set->names[m_worst] + ": " + (run.worstEvent() != nullptr ? run.worstEvent()->seen : text)
            + (troubled > 1 ? fmt::format(" Findings has {} more.", counted(troubled - 1, "troubled run"))
                            : "");
    } else if (runs.size() > 1 && run.isMeasured()) {
        text = fmt::format("No findings in {}.", counted(runs.size(), "run"));
    }
    m_banner->say(statusOf(run),
        oneLine(run.isIndexed ? text : "These are the logs; the checkpoints are being listed."));
    const auto bad = run.firstBad();
    const auto good = run.lastGood();
    m_openGood->setVisible(good && bad);
    m_compareBad->setVisible(good && bad && run.points[*bad].isUsable());

    const auto& best = m_set->bests.front();
    m_headline->setText(!m_picked.isEmpty()
            ? "Pick another checkpoint to compare with " + oneLine(fileNameOf(toPath(m_picked))) + "."
            : oneLine(runs.size() > 1 ? bestRunText(*m_set)
                      : best          ? bestText(run, *best)
                                      : m_set->names.front()));
}

void TimelinePage::showGoals(const std::vector<std::string>& goals)
{
    QStringList texts{"the usual metric"};
    QStringList values{""};
    for (const auto& name : goals) {
        for (const bool isLower : {true, false}) {
            if (isLowerBetter(name).value_or(isLower) == isLower) {
                texts << (isLower ? "lowest " : "highest ") + oneLine(name);
                values << qs(name) + (isLower ? ":min" : ":max");
            }
        }
    }
    for (qsizetype i = 0; i < texts.size(); ++i) {
        if (m_goal->findData(values[i]) < 0) {
            m_goal->addItem(texts[i], values[i]);
        }
    }
    m_goalRow->setVisible(!goals.empty());
}

void TimelinePage::open(std::size_t run, std::size_t point)
{
    if (!m_picked.isEmpty()) {
        pick(run, point);
    } else if (run < m_set->runs.size() && point < m_set->runs[run]->points.size()) {
        Q_EMIT fileChosen(fromPath(m_set->runs[run]->points[point].path));
    }
}

void TimelinePage::pick(std::size_t run, std::size_t point)
{
    if (run >= m_set->runs.size() || point >= m_set->runs[run]->points.size()) {
        return;
    }
    const auto& points = m_set->runs[run]->points;
    const auto path = fromPath(points[point].path);
    const auto first = std::exchange(m_picked, m_picked.isEmpty() ? path : QString());
    showPicked(first.isEmpty() ? std::optional(point) : std::nullopt);
    showVerdict();
    if (!first.isEmpty() && first != path) {
        // Within one run, the earlier is A.
        const bool isLater =
            std::ranges::find(std::span(points).subspan(point), toPath(first), &RunPoint::path)
            != std::span(points).subspan(point).end();
        Q_EMIT pairChosen(isLater ? path : first, isLater ? first : path, {});
    }
}

} // namespace ckptview::ui

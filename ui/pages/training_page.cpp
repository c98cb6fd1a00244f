#include "ui/pages/training_page.h"

#include "core/io/text.h"
#include "core/report/run_charts.h"
#include "core/report/training_tables.h"
#include "core/report/training_views.h"
#include "ui/charts/curve_board.h"
#include "ui/documents/notice.h"
#include "ui/pages/update_section.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/figure_row.h"
#include "ui/widgets/table_view.h"

#include <QScrollBar>
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>

namespace ckptview::ui {

struct TrainingPage::Prepared {
    std::vector<Schedule> schedules;
    std::vector<std::vector<Fact>> facts;
    GroupSettings settings;
    std::array<Table, Curves> tables;
    std::vector<CurveChart> curves;
    std::vector<std::string> remarks;
    std::string names;
    std::uint64_t updateBytes = 0;

    explicit Prepared(const SurveyPtr& survey)
        : schedules(schedulesOf(*survey))
        , facts(trainingFacts(survey->training, schedules))
        , settings(groupSettingsOf(survey->training))
        , curves(curveChartsOf(std::make_shared<const Log>(readLogHistory(
              "trainer_state.json", survey->checkpoint->root()["trainer_state"]["log_history"]))))
        , names(namesBasisText(survey->training))
        , updateBytes(adamUpdateBytes(*survey))
    {
        const auto& training = survey->training;
        // The scaler's first row is its state in words, which stands among the remarks here.
        const auto scaler = scalerTable(training);
        std::vector<NodeId> scalerRows(std::max<std::size_t>(scaler.rows, 1) - 1);
        std::iota(scalerRows.begin(), scalerRows.end(), 1);
        tables = {slotTable(survey), Table(), paramGroupTable(training), schedulerTable(training),
            withRows(scaler, scalerRows), progressTable(training)};
        if (training.scaler) {
            remarks.push_back("Loss scale " + training.scaler->inWords() + ".");
        }
        for (const auto& schedule : schedules) {
            if (schedule.lines.empty() && remarks.size() < 5) {
                remarks.push_back(fmt::format("The schedule{}{} is not drawn. {}",
                    schedules.size() > 1 ? " in " + schedule.path : "",
                    schedule.kind.empty() ? "" : " (" + schedule.kind + ")", schedule.remark));
            }
        }
        if (training.optimizers.empty()) {
            remarks.emplace_back(
                "No optimizer's state was found, so training that resumes from here starts it afresh.");
        }
        std::erase_if(schedules, [](const Schedule& schedule) { return schedule.lines.empty(); });
    }
};

TrainingPage::TrainingPage()
    : m_figures(new FigureRow)
    , m_remarks(dimLabel())
    , m_chart(new CurveView)
    , m_basis(dimLabel())
    , m_scheduler(new QComboBox)
    , m_kind(asideLabel())
    , m_unfold(new QPushButton)
    , m_groups(new TableView)
    , m_shared(new TableView)
    , m_names(dimLabel())
    , m_updates(new UpdateSection)
    , m_curves(new CurveBoard(dimLabel("Up to this checkpoint")))
    , m_details(new QTabWidget)
{
    m_remarks->setObjectName("remarks");
    m_chart->setObjectName("schedule");
    m_chart->dropFrame();
    m_chart->setMinimumHeight(px(210));
    m_basis->setFont(fontOf(Type::Caption));
    m_scheduler->setAccessibleName("Scheduler");
    auto* basis = rowOf({{m_basis, 1}, m_scheduler});
    basis->setContentsMargins(px(kPadding), 0, px(kPadding), px(kGap));
    m_schedulePanel = panelOf(ruledOf(Qt::Horizontal, {{columnOf({{m_chart, 1}, basis}), 1}}));
    m_schedulePanel->layout()->addWidget(ruleOf(Qt::Vertical));

    m_unfold->setObjectName("unfoldDefaults");
    m_unfold->setCheckable(true);
    m_groups->fitToRows(6);
    m_shared->fitToRows(16);
    const auto titleOf = [](const QString& text) {
        auto* title = plainLabel(text);
        title->setFont(fontOf(Type::Strong));
        return title;
    };
    m_groupsTitle = titleOf({});
    m_groupsPanel = panelOf(columnOf({m_groupsTitle, m_groups}));
    m_groupsPanel->layout()->setSpacing(0);
    m_sharedTitle = titleOf("The same in all");
    auto* shared = columnOf({m_sharedTitle, m_shared, {}});
    shared->setSpacing(0);
    m_settingsBox = columnOf({{m_groupsPanel, 0}, {shared, 1}});
    m_settingsBox->setAlignment(m_groupsPanel, Qt::AlignTop);
    m_optimizerPanel = sectionOf(columnOf({headingRow("Optimizer", m_kind, {m_unfold}), {m_settingsBox, 1}}));
    for (auto* half : {m_schedulePanel, m_optimizerPanel}) {
        half->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }
    auto* halves = rowOf({{m_schedulePanel, 1}, {m_optimizerPanel, 1}});
    halves->setSpacing(0);
    m_middle = panelOf(ruledOf(Qt::Vertical, {halves}));
    m_middle->layout()->addWidget(ruleOf(Qt::Horizontal));

    m_details->setAccessibleName("The saved state");
    m_details->setMinimumHeight(px(320));
    for (std::size_t index = 0; const auto* title :
        {"Parameters", "Updates", "All settings", "Scheduler", "GradScaler", "Saved numbers"}) {
        auto* view = m_views.at(index) = new TableView;
        m_details->addTab(sectionOf(index == Parameters ? columnOf({m_names, {view, 1}})
                                  : index == Numbers    ? rowOf({{view, 1}, {}})
                                                        : columnOf({view})),
            title);
        ++index;
    }
    m_details->addTab(m_curves, "Logged curves");
    m_views[Parameters]->setProperty("primary", true);

    auto* figures = sectionOf(columnOf({m_figures, m_remarks}));
    figures->layout()->setContentsMargins(px(kPadding), px(12), px(kPadding), px(12));
    auto* column = columnOf({figures, ruleOf(Qt::Horizontal), m_middle, m_updates, {m_details, 1}});
    column->setSpacing(0);
    m_body = scrolling(panelOf(column));
    auto* empty = new Notice;
    empty->say({}, "This file holds no training state",
        "It has no optimizer, scheduler, GradScaler, epoch or step.", {});
    m_empty = empty;
    setLayout(columnOf({m_body, m_empty}));
    layout()->setContentsMargins(0, 0, 0, 0);
    m_body->hide();
    m_empty->hide();

    connect(
        m_groups->horizontalScrollBar(), &QScrollBar::rangeChanged, this, [this](int /*least*/, int most) {
            m_groups->setMinimumHeight(m_groups->sizeHint().height()
                + (most > 0 ? m_groups->horizontalScrollBar()->sizeHint().height() : 0));
        });
    connect(m_unfold, &QPushButton::toggled, this, &TrainingPage::foldDefaults);
    connect(m_scheduler, &QComboBox::activated, this, &TrainingPage::showSchedule);
    connect(m_chart, &CurveView::zoomed, this, [this](double low, double high) {
        const auto& schedule = m_schedules.at(static_cast<std::size_t>(m_scheduler->currentIndex()));
        m_chart->setLook({.axis = schedule.unit,
            .zoom = low < high ? std::optional(std::pair(low, high)) : std::nullopt,
            .crosshair = schedule.now});
    });
    connect(m_updates, &UpdateSection::measured, this,
        [this](const Table& table) { showDetail(Updates, table); });
    connect(m_updates, &UpdateSection::tensorChosen, this, &TrainingPage::tensorChosen);
}

void TrainingPage::present(bool isNewSurvey)
{
    if (isNewSurvey) {
        prepare([survey = survey()] { return Prepared(survey); },
            [this](Prepared prepared) {
                adopt(std::move(prepared));
                present(false);
            });
    } else if (scan() && scan()->tensorsDone > 0) {
        m_updates->allowReading();
    }
}

void TrainingPage::adopt(Prepared prepared)
{
    const auto& training = survey()->training;
    const bool isEmpty =
        prepared.facts.empty() && prepared.tables[SchedulerState].rows == 0 && prepared.curves.empty();
    m_body->setHidden(isEmpty);
    m_empty->setVisible(isEmpty);
    m_figures->setFacts(prepared.facts);
    setOrHide(m_remarks, oneLine(joined(prepared.remarks, " ")));

    m_schedules = std::move(prepared.schedules);
    m_scheduler->clear();
    for (const auto& schedule : m_schedules) {
        m_scheduler->addItem(oneLine(schedule.path));
    }
    m_scheduler->setVisible(m_schedules.size() > 1);
    m_schedulePanel->setHidden(m_schedules.empty());
    if (!m_schedules.empty()) {
        showSchedule();
    }

    const bool hasGroups = prepared.settings.groups.rows > 1;
    // Beside those of its settings, a group has columns for its number, its size and its names.
    const auto differences = prepared.settings.groups.columns.size() - 3;
    m_settings = prepared.settings.shared.rows;
    m_defaults = prepared.settings.defaults;
    const bool isSideBySide = m_schedules.empty() && hasGroups && differences < 3 && m_settings > m_defaults;
    m_groupsTitle->setText(differences > 0 ? "Where the groups differ" : "The groups differ in no setting");
    m_kind->setText(training.optimizers.size() == 1 ? oneLine(training.optimizers[0].kindReason) : "");
    m_settingsBox->setDirection(isSideBySide ? QBoxLayout::LeftToRight : QBoxLayout::TopToBottom);
    m_settingsBox->setStretch(0, isSideBySide ? 1 : 0);
    m_settingsBox->setSpacing(px(isSideBySide ? 2 * kPadding : kGap));
    m_groupsPanel->setVisible(hasGroups);
    m_groups->setTable(std::move(prepared.settings.groups));
    m_shared->setTable(std::move(prepared.settings.shared));
    m_unfold->setText(QString("%1 at the default").arg(m_defaults));
    m_unfold->setVisible(m_defaults > 0);
    foldDefaults();
    m_optimizerPanel->setHidden(training.optimizers.empty());
    m_middle->setHidden(training.optimizers.empty() && m_schedules.empty());
    m_updates->setSurvey(survey(), prepared.updateBytes);

    setOrHide(m_names, qs(prepared.names));
    m_details->setTabText(Parameters, "Parameters\t" + qs(withCommas(prepared.tables[Parameters].rows)));
    m_details->setTabText(Scaler, training.scaler && training.scaler->isOfTree ? "Loss scale" : "GradScaler");
    m_details->setTabVisible(Curves, !prepared.curves.empty());
    m_curves->setCharts(std::move(prepared.curves));
    m_details->setCurrentIndex(Curves);
    for (std::size_t index = Curves; index-- > 0;) {
        showDetail(static_cast<Detail>(index), std::move(prepared.tables.at(index)));
        if (m_details->isTabVisible(static_cast<int>(index))
            && (index == Parameters || !m_details->isTabVisible(Curves))) {
            m_details->setCurrentIndex(static_cast<int>(index));
        }
    }
}

void TrainingPage::showDetail(Detail detail, Table table)
{
    m_details->setTabVisible(detail, table.rows > 0);
    if (table.rows > 0) {
        m_views.at(detail)->setTable(std::move(table));
    }
}

void TrainingPage::showSchedule()
{
    const auto& schedule = m_schedules.at(static_cast<std::size_t>(m_scheduler->currentIndex()));
    auto chart = scheduleChart(schedule);
    if (schedule.lines.size() > 1) {
        // The key takes the place of the mark's icon, and the crosshair shows the step all the same.
        m_chart->showKey();
        chart.marks.clear();
    }
    m_chart->setChart(std::move(chart));
    m_chart->setLook({.axis = schedule.unit, .crosshair = schedule.now});
    m_basis->setText(oneLine(schedule.remark));
}

void TrainingPage::foldDefaults()
{
    const auto shown = m_unfold->isChecked() ? m_settings : m_settings - m_defaults;
    m_unfold->setIcon(glyphIcon(m_unfold->isChecked() ? Glyph::ChevronDown : Glyph::ChevronRight));
    m_shared->setRowFilter([shown](std::size_t row) { return row < shown; });
    m_shared->setVisible(shown > 0);
    m_sharedTitle->setVisible(shown > 0 && !m_groupsPanel->isHidden());
}

} // namespace ckptview::ui

#include "ui/pages/module_section.h"

#include "core/io/text.h"
#include "core/report/info_report.h"
#include "ui/charts/treemap_view.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <QFileDialog>

#include <memory>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr int kDeepestGrouping = 6;
constexpr int kOwnRules = -1;
constexpr int kAskForRules = -2;
constexpr int kByKind = -3;

} // namespace

ModuleSection::ModuleSection(QWidget* page)
    : QObject(page)
    , m_caption(asideLabel())
    , m_mode(new Segments("Tiles", {"By kind", "By module"}))
    , m_treemap(new TreemapView)
    , m_grouping(new QComboBox)
    , m_table(new TableView)
    , m_crossCuts(new TableView)
    , m_ties(dimLabel())
    , m_picture(
          sectionOf(columnOf({headingRow("Parameters by module", m_caption, {m_mode}), {m_treemap, 1}})))
    , m_groups(sectionOf(
          columnOf({headingRow("Module groups", nullptr, {m_grouping}), m_table, m_crossCuts, m_ties})))
{
    m_table->setProperty("primary", true);
    m_table->setObjectName("groups");
    m_table->fitToRows(8);
    m_crossCuts->fitToRows(3);
    m_crossCuts->hide();
    m_ties->setFont(fontOf(Type::Caption));
    m_ties->hide();
    m_grouping->setObjectName("grouping");
    m_grouping->setAccessibleName("Group by");
    m_grouping->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    connect(m_grouping, &QComboBox::activated, this, &ModuleSection::chooseGrouping);
    connect(m_mode, &Segments::chosen, this, [this](int index) {
        m_isByKind = index == 0;
        show();
    });
    connect(m_treemap, &TreemapView::tensorsChosen, this, &ModuleSection::tensorsChosen);
    connect(m_table, &TableView::nodeActivated, this, &ModuleSection::chooseRow);
    m_table->activateByClick();
}

void ModuleSection::present(const SurveyPtr& survey)
{
    m_job.start(
        [survey] {
            auto groups = groupTable(*survey);
            groups.colour = [](std::size_t row) { return row; };
            return Prepared{treemapByKind(*survey), treemapByGroup(*survey), std::move(groups),
                crossCutTable(*survey), qs(tiedWeightsNote(*survey))};
        },
        [this, survey](Prepared prepared) {
            m_survey = survey;
            releaseInBackground(std::make_shared<Prepared>(std::exchange(m_prepared, std::move(prepared))));
            show();
        });
}

void ModuleSection::show()
{
    if (!m_survey) {
        return;
    }
    const auto& options = m_survey->options;
    const bool isByKind =
        m_isByKind.value_or(!options.rules && !options.depth && kindsSayMore(*m_prepared.byKind));
    m_mode->setCurrent(isByKind ? 0 : 1);
    m_caption->setText(isByKind ? "layers added up" : m_survey->totals.buffers > 0 ? "without buffers" : "");
    m_treemap->setMap(isByKind ? m_prepared.byKind : m_prepared.byGroup);
    m_table->setTable(isByKind ? kindTable(m_prepared.byKind) : m_prepared.groups);
    m_crossCuts->setTable(m_prepared.crossCuts);
    m_crossCuts->setHidden(isByKind || m_prepared.crossCuts.rows == 0);
    setOrHide(m_ties, isByKind ? "" : m_prepared.ties);

    m_grouping->clear();
    m_grouping->addItem("By kind of layer", kByKind);
    m_grouping->addItem(options.depth || options.rules
            ? "Automatic"
            : "By " + oneLine(m_survey->grouping.method) + " (automatic)",
        0);
    for (int depth = 1; depth <= kDeepestGrouping; ++depth) {
        m_grouping->addItem(QString("By depth %1").arg(depth), depth);
    }
    if (options.rules) {
        m_grouping->addItem("By " + oneLine(options.rules->name), kOwnRules);
    }
    m_grouping->addItem("By a rules file…", kAskForRules);
    m_grouping->setCurrentIndex(m_grouping->findData(isByKind ? kByKind
            : options.rules                                   ? kOwnRules
                                                              : static_cast<int>(options.depth.value_or(0))));
}

void ModuleSection::chooseRow(std::size_t row)
{
    if (m_mode->current() == 0 && row < m_prepared.byKind->groups.size()) {
        const auto& group = m_prepared.byKind->groups[row];
        Q_EMIT tensorsChosen(oneLine(group.tally.name), group.tensors);
    } else if (const auto& grouping = m_survey->grouping;
        m_mode->current() == 1 && row < grouping.groups.size()) {
        std::vector<TensorId> tensors;
        for (std::size_t index = 0; index < grouping.groupOf.size(); ++index) {
            if (grouping.groupOf[index] == row) {
                tensors.push_back(m_survey->model().tensors[index]);
            }
        }
        Q_EMIT tensorsChosen(oneLine(grouping.groups[row].name), tensors);
    }
}

void ModuleSection::chooseGrouping(int index)
{
    const int choice = m_grouping->itemData(index).toInt();
    if (choice == kAskForRules) {
        chooseRules();
        return;
    }
    m_isByKind = choice == kByKind;
    if (choice < 0) {
        show();
        return;
    }
    auto options = m_survey->options;
    options.depth = choice > 0 ? std::optional<unsigned>(choice) : std::nullopt;
    options.rules = nullptr;
    Q_EMIT optionsChosen(options);
}

void ModuleSection::chooseRules()
{
    show();
    const auto path =
        QFileDialog::getOpenFileName(m_groups, "Open group rules", {}, "Group rules (*.json);;All files (*)");
    if (path.isEmpty()) {
        return;
    }
    m_rulesJob.start([path = toPath(path)] { return loadRules(path); },
        [this](RuleSetPtr rules) {
            auto options = m_survey ? m_survey->options : SurveyOptions();
            options.depth.reset();
            options.rules = std::move(rules);
            m_isByKind = false;
            Q_EMIT optionsChosen(options);
        },
        [this](const Failure& failure) { showError(m_groups, failure.message); });
}

} // namespace ckptview::ui

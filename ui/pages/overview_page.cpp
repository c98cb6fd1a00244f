#include "ui/pages/overview_page.h"

#include "core/analysis/adapter.h"
#include "core/analysis/traffic.h"
#include "core/report/info_report.h"
#include "core/report/overview_report.h"
#include "ui/addresses.h"
#include "ui/charts/bar_list.h"
#include "ui/charts/magnitude_view.h"
#include "ui/charts/share_bar.h"
#include "ui/documents/outage.h"
#include "ui/pages/findings_panel.h"
#include "ui/pages/layer_section.h"
#include "ui/pages/module_section.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/figure_row.h"

#include <utility>

namespace ckptview::ui {

OverviewPage::OverviewPage()
    : m_findings(new FindingsPanel)
    , m_figures(new FigureRow)
    , m_layers(new LayerSection)
    , m_modules(new ModuleSection(this))
    , m_roles(new ShareBar)
    , m_dtypes(new BarList(true))
    , m_magnitudes(new MagnitudeView)
    , m_magnitudeCaption(dimLabel())
    , m_memoryAside(asideLabel())
    , m_memory(new BarList(false))
    , m_noModel(dimLabel(
          "This file holds no model's parameters. Tensors, Training and Contents show what it does hold."))
{
    auto* magnitudeTitle = asideLabel("Values by magnitude");
    magnitudeTitle->setObjectName("magnitudeTitle");
    for (auto* label : {magnitudeTitle, m_magnitudeCaption}) {
        label->setFont(fontOf(Type::Caption));
    }
    auto* types = sectionOf(columnOf({headingRow("Data types", nullptr), m_dtypes, magnitudeTitle,
        {m_magnitudes, 1}, m_magnitudeCaption}));
    auto* memory = sectionOf(columnOf({headingRow("Memory", m_memoryAside), {m_memory, 100}, {}}));
    auto* side = panelOf(ruledOf(
        Qt::Vertical, {m_modules->groups(), {ruledOf(Qt::Horizontal, {{types, 1}, {memory, 1}}), 1}}));
    for (auto* part : {types, memory, side, m_modules->picture()}) {
        part->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }
    m_modules->picture()->layout()->addWidget(m_roles);
    m_lower = ruledOf(Qt::Horizontal, {{m_modules->picture(), 46}, {side, 54}});
    auto* figures = sectionOf(columnOf({m_figures}));
    figures->layout()->setContentsMargins(px(kPadding), px(12), px(kPadding), px(12));
    auto* column = columnOf(
        {m_findings, figures, ruleOf(Qt::Horizontal), m_layers, {panelOf(m_lower), 1}, {m_noModel, 1}});
    m_noModel->setAlignment(Qt::AlignCenter);
    m_noModel->hide();
    column->setSpacing(0);
    setLayout(ruledOf(Qt::Vertical, {scrolling(panelOf(column))}));
    m_roles->hide();

    connect(m_findings, &FindingsPanel::tensorChosen, this, &OverviewPage::tensorChosen);
    connect(m_layers, &LayerSection::tensorChosen, this, &OverviewPage::tensorChosen);
    connect(m_modules, &ModuleSection::tensorsChosen, this, &OverviewPage::tensorsChosen);
    connect(m_dtypes, &BarList::rowChosen, this, [this](std::size_t row) {
        const auto dtype = m_dtypes->table().columns.front().cell(row).text();
        chooseWhere(oneLine(dtype), [&](TensorId id) {
            const auto& array = survey()->checkpoint->array(id);
            return survey()->nameOf(id) != nullptr && typeTitleOf(array) == dtype;
        });
    });
    connect(m_roles, &ShareBar::roleChosen, this, [this](const QString& role) {
        chooseWhere("Role: " + role,
            [&, name = role.toStdString()](TensorId id) { return nameOf(survey()->facts[id].role) == name; });
    });
}

void OverviewPage::chooseWhere(const QString& title, const std::function<bool(TensorId)>& isWanted)
{
    std::vector<TensorId> tensors;
    for (TensorId id{}; id < survey()->checkpoint->tensorCount(); ++id) {
        if (isWanted(id)) {
            tensors.push_back(id);
        }
    }
    Q_EMIT tensorsChosen(title, tensors);
}

void OverviewPage::resizeEvent(QResizeEvent* /*event*/)
{
    const bool isNarrow = width() < px(900);
    if (const auto direction = isNarrow ? QBoxLayout::TopToBottom : QBoxLayout::LeftToRight;
        m_lower->direction() != direction) {
        m_lower->setDirection(direction);
        m_lower->itemAt(1)->widget()->setMinimumSize(1, 1);
        m_lower->itemAt(1)->widget()->setMaximumSize(
            isNarrow ? QWIDGETSIZE_MAX : 1, isNarrow ? 1 : QWIDGETSIZE_MAX);
    }
}

void OverviewPage::readMagnitudes()
{
    if (!scan()->isComplete) {
        m_magnitudes->setMessage("Drawn once the values are checked.");
        m_magnitudeCaption->clear();
    } else if (!std::exchange(m_hasMagnitudes, true)) {
        m_magnitudes->setMessage("Reading…");
        m_magnitudeJob.start([survey = survey(), scan = scan()] { return magnitudesOf(*survey, *scan); },
            [this](Magnitudes magnitudes) {
                m_magnitudeCaption->setText(qs(magnitudes.caption));
                m_magnitudes->setMagnitudes(std::move(magnitudes));
            },
            [this](const Failure& failure) {
                m_magnitudes->setMessage(failure.message);
                retryAfterOutage(this, failure, [this] {
                    m_hasMagnitudes = false;
                    readMagnitudes();
                });
            });
    }
}

void OverviewPage::offerUpdates()
{
    // They take all of an adapter's values.
    if (m_hasUpdates
        && (scan()->isComplete || bytesToScan(*survey()->checkpoint) <= kMostBytesFetchedUnasked)) {
        m_layers->offerUpdates();
    }
}

void OverviewPage::present(bool isNewSurvey)
{
    const bool hasParameters = survey()->totals.parameters > 0;
    m_layers->setVisible(hasParameters);
    m_layers->present(survey(), scan());
    if (isNewSurvey) {
        m_hasMagnitudes = false;
        m_magnitudeJob.cancel();
        m_modules->present(survey());
        m_lower->parentWidget()->setVisible(survey()->hasModel());
        m_noModel->setHidden(survey()->hasModel());
        m_modules->picture()->setVisible(hasParameters);
        m_magnitudes->parentWidget()->findChild<QLabel*>("magnitudeTitle")->setVisible(hasParameters);
        m_magnitudeCaption->setVisible(hasParameters);
        m_dtypes->setTable(dtypeTable(*survey()));
        const auto holds = [this](Role role) {
            return survey()->roles.at(static_cast<std::size_t>(role)).sizeBytes > 0;
        };
        m_roles->setTable(roleTable(*survey()));
        m_roles->setVisible(holds(Role::Optimizer) || holds(Role::Ema) || holds(Role::Other));
        prepare(
            [survey = survey()] {
                const auto adapter = adapterOf(*survey);
                return std::tuple(
                    headlineFacts(*survey), memoryTable(*survey), adapter && adapter->obstacle.empty());
            },
            [this](std::tuple<std::vector<std::vector<Fact>>, Table, bool> prepared) {
                auto& [facts, memory, hasUpdates] = prepared;
                m_hasUpdates = hasUpdates;
                offerUpdates();
                m_figures->setFacts(facts);
                for (const auto* label : {"Model", "Parameters"}) {
                    m_figures->explain(label, qs(survey()->model().reason));
                }
                m_memoryAside->setText(qs(memory.title).section(", ", 1));
                m_memory->setTable(std::move(memory));
            });
    }
    offerUpdates();
    readMagnitudes();
}

} // namespace ckptview::ui

#include "ui/pages/overview_page.h"

#include "core/io/text.h"
#include "core/report/info_report.h"
#include "ui/charts/share_bar.h"
#include "ui/look.h"
#include "ui/widgets/table_view.h"

#include <QComboBox>
#include <QFileDialog>
#include <QPushButton>
#include <QTabWidget>
#include <fmt/format.h>

namespace ckptview::ui {
namespace {

constexpr int kDeepestGrouping = 6;
constexpr int kOwnRules = -1;
constexpr int kAskForRules = -2;

bool sameFindings(const std::vector<Finding>& a, const std::vector<Finding>& b)
{
    return std::ranges::equal(a, b, {}, &Finding::seen, &Finding::seen);
}

} // namespace

OverviewPage::OverviewPage()
    : m_facts(rowOf({}))
    , m_warnings(plainLabel())
    , m_networks(new QComboBox)
    , m_networkRow(panelOf(rowOf({labelFor("&Network:", m_networks), m_networks, {}})))
    , m_grouping(new QComboBox)
    , m_roles(new ShareBar)
    , m_groups(new TableView)
    , m_crossCuts(new TableView)
    , m_dtypes(new TableView)
    , m_memory(new TableView)
    , m_lower(new QTabWidget)
    , m_ties(dimLabel())
    , m_coverage(dimLabel())
    , m_show(new QPushButton("&Show tensor"))
    , m_findings(new TableView)
    , m_imports(new TableView)
    , m_metadata(new TableView)
    , m_parts(new TableView)
{
    m_crossCuts->fitToRows(3);
    m_memory->fitToRows(4);
    m_findings->wrapText();
    m_show->setEnabled(false);
    m_groups->setProperty("primary", true);
    m_grouping->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    m_networks->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    m_networks->setMinimumContentsLength(45);
    m_lower->setAccessibleName("Findings, imports, metadata and files");
    m_lower->addTab(panelOf(columnOf({{m_findings, 1}, rowOf({{m_coverage, 1}, m_show})}), 6), "Findings");
    m_lower->addTab(panelOf(columnOf({m_imports}), 6), "What Python would import");
    m_lower->addTab(panelOf(columnOf({m_metadata}), 6), "Metadata");
    m_lower->addTab(panelOf(columnOf({m_parts}), 6), "Files");
    auto* groups =
        columnOf({rowOf({{headingLabel("Module groups"), 1}, labelFor("&Group by:", m_grouping), m_grouping}),
            {m_groups, 1}, m_crossCuts, m_ties});
    auto* dtypeHeading = headingLabel("Data types");
    dtypeHeading->setMinimumHeight(m_grouping->sizeHint().height());
    auto* side =
        columnOf({dtypeHeading, {m_dtypes, 1}, headingLabel("Memory, without activations"), m_memory});
    setLayout(columnOf({m_facts, m_warnings, m_networkRow, m_roles,
        {splitterOf(Qt::Vertical, panelOf(rowOf({{groups, 5}, {side, 4}})), 3, m_lower, 2), 1}}));
    m_warnings->hide();
    m_networkRow->hide();
    m_crossCuts->hide();

    connect(m_grouping, &QComboBox::activated, this, &OverviewPage::chooseGrouping);
    connect(m_networks, &QComboBox::activated, this, [this](int index) {
        auto options = survey()->options;
        options.model = m_networks->itemData(index).toString().toStdString();
        Q_EMIT optionsChosen(options);
    });
    const auto jump = [this](NodeId node) {
        if (const auto tensor = tensorOfFinding(node); tensor != kNoTensor) {
            Q_EMIT tensorChosen(tensor);
        }
    };
    connect(m_findings, &TableView::nodeActivated, this, [this, jump](NodeId node) {
        if (node < m_findingList->size()) {
            jump(node);
        }
    });
    connect(m_show, &QPushButton::clicked, this, [this, jump] { jump(m_findings->currentNode()); });
    connect(m_findings, &TableView::currentNodeChanged, this,
        [this](NodeId node) { m_show->setEnabled(tensorOfFinding(node) != kNoTensor); });
}

/// A folded line stands for its first finding, and no line for the first of all that has a tensor.
TensorId OverviewPage::tensorOfFinding(NodeId node) const
{
    if (!m_findingList) {
        return kNoTensor;
    }
    if (node == kTopNode) {
        const auto found = std::ranges::find_if(
            *m_findingList, [](const Finding& finding) { return finding.tensor != kNoTensor; });
        return found == m_findingList->end() ? kNoTensor : found->tensor;
    }
    if (const auto children = m_findings->arranged().arrangement.childrenOf(node); !children.empty()) {
        node = children.front();
    }
    return node < m_findingList->size() ? (*m_findingList)[node].tensor : kNoTensor;
}

void OverviewPage::showFacts()
{
    while (auto* item = m_facts->takeAt(0)) {
        delete item->widget();
        delete item;
    }
    for (const auto& fact : factsOf(*survey())) {
        const auto fit = [this](QLabel* label) {
            label->setWordWrap(false);
            label->setToolTip(asTooltip(label->text()));
            label->setText(
                label->fontMetrics().elidedText(label->text(), Qt::ElideMiddle, 16 * fontMetrics().height()));
            return label;
        };
        auto* value = headingLabel(oneLine(fact.value));
        value->setFont(fontOf(Type::Figure));
        auto* column =
            columnOf({fit(dimLabel(qs(fact.label))), fit(value), fit(dimLabel(oneLine(fact.detail)))});
        column->setSpacing(0);
        auto* card = panelOf(column);
        if (fact.label == "Model" || fact.label == "Parameters") {
            value->setToolTip(asTooltip(qs(survey()->model().reason)));
        }
        m_facts->addWidget(card, 1);
    }
    constexpr int kUsualFacts = 6;
    m_facts->addStretch(std::max(kUsualFacts - m_facts->count(), 0));
    QStringList warnings;
    for (const auto& warning : survey()->warnings) {
        warnings << "⚠ " + oneLine(warning);
    }
    constexpr qsizetype kMostWarnings = 4;
    setOrHide(m_warnings,
        warnings.mid(0, kMostWarnings).join('\n')
            + (warnings.size() > kMostWarnings
                    ? QString(" (%1 more on hover)").arg(warnings.size() - kMostWarnings)
                    : ""));
    m_warnings->setToolTip(warnings.size() > kMostWarnings ? asTooltip(warnings.join('\n')) : "");
}

void OverviewPage::showChoices()
{
    constexpr std::size_t kMostListedNetworks = 200;
    const auto& options = survey()->options;
    m_networks->clear();
    for (std::size_t index = 0; index < survey()->networks.size(); ++index) {
        const auto& network = survey()->networks[index];
        if (index >= kMostListedNetworks && index != survey()->chosenNetwork) {
            continue;
        }
        m_networks->addItem(QString("%1 (%2 elements%3)")
                                .arg(network.path.empty() ? "the top level" : oneLine(network.path),
                                    qs(humanCount(network.elements)), network.isEma ? ", an average" : ""),
            qs(network.path));
        if (index == survey()->chosenNetwork) {
            m_networks->setCurrentIndex(m_networks->count() - 1);
        }
    }
    m_networkRow->setVisible(m_networks->count() > 1);

    m_grouping->clear();
    m_grouping->addItem(
        options.depth || options.rules ? "automatic" : oneLine(survey()->grouping.method) + " (automatic)",
        0);
    for (int depth = 1; depth <= kDeepestGrouping; ++depth) {
        m_grouping->addItem(QString("depth %1").arg(depth), depth);
    }
    if (options.rules) {
        m_grouping->addItem(oneLine(options.rules->name), kOwnRules);
    }
    m_grouping->addItem("a rules file…", kAskForRules);
    m_grouping->setCurrentIndex(
        m_grouping->findData(options.rules ? kOwnRules : static_cast<int>(options.depth.value_or(0))));
}

void OverviewPage::chooseGrouping(int index)
{
    const int choice = m_grouping->itemData(index).toInt();
    if (choice == kAskForRules) {
        chooseRules();
    } else if (choice != kOwnRules) {
        Q_EMIT optionsChosen(
            {survey()->options.model, choice > 0 ? std::optional<unsigned>(choice) : std::nullopt});
    }
}

void OverviewPage::chooseRules()
{
    showChoices();
    const auto path =
        QFileDialog::getOpenFileName(this, "Open group rules", {}, "Group rules (*.json);;All files (*)");
    if (path.isEmpty()) {
        return;
    }
    m_rulesJob.start([path = toPath(path)] { return loadRules(path); },
        [this](RuleSetPtr rules) {
            Q_EMIT optionsChosen({survey()->options.model, std::nullopt, std::move(rules)});
        },
        [this](const Failure& failure) { showError(this, failure.message); });
}

void OverviewPage::present(bool isNewSurvey)
{
    if (isNewSurvey) {
        showFacts();
        showChoices();
        setOrHide(m_ties, qs(tiedWeightsNote(*survey())));
        m_roles->setTable(roleTable(*survey()));
        m_crossCuts->setHidden(survey()->grouping.crossCuts.empty());
        m_lower->setTabVisible(1, !survey()->checkpoint->imports.empty());
        m_lower->setTabVisible(2, !survey()->checkpoint->metadata.empty());
        m_lower->setTabText(3, qs(fmt::format("Files: {}", withCommas(survey()->checkpoint->parts.size()))));
    }
    prepare(
        [survey = survey(), scan = scan(), isNewSurvey, known = m_findingList] {
            auto findings = std::make_shared<const std::vector<Finding>>(findingsOf(*survey, scan.get()));
            const bool isComplete = scan && scan->isComplete;
            std::vector<Table> tables;
            // An unchanged list is left alone, so that what the user has unfolded stays so.
            if (isNewSurvey || findings->empty() || !known || !sameFindings(*findings, *known)) {
                tables.push_back(findingTable(findings));
            }
            if (!tables.empty()) {
                tables.front().emptyText =
                    isComplete ? "No findings." : "No findings so far; the values are not all checked yet.";
            }
            if (isNewSurvey) {
                tables.insert(tables.end(),
                    {groupTable(*survey), crossCutTable(*survey), dtypeTable(*survey), memoryTable(*survey),
                        importTable(*survey), metadataTable(*survey), partTable(*survey)});
            }
            return std::tuple(findings, tables,
                findings->empty() ? "Findings" : "Findings: " + findingSummary(*findings),
                coverageOf(*survey, scan.get()));
        },
        [this](auto result) {
            auto& [findings, tables, title, coverage] = result;
            releaseInBackground(std::exchange(m_findingList, findings));
            const std::array views{
                m_findings, m_groups, m_crossCuts, m_dtypes, m_memory, m_imports, m_metadata, m_parts};
            for (std::size_t index = 0; index < tables.size(); ++index) {
                views.at(index)->setTable(std::move(tables[index]));
            }
            m_lower->setTabText(0, qs(title));
            m_coverage->setText(qs(coverage));
            m_show->setEnabled(tensorOfFinding(m_findings->currentNode()) != kNoTensor);
        });
}

} // namespace ckptview::ui

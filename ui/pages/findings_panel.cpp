#include "ui/pages/findings_panel.h"

#include "core/report/adapter_report.h"
#include "ui/widgets/banner.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/table_view.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace ckptview::ui {

Checked Checked::of(const Survey& survey, const ScanResults& scan, const FindingsPtr& before)
{
    Checked checked{std::make_shared<const std::vector<Finding>>(findingsOf(survey, &scan))};
    const auto& findings = *checked.findings;
    if (!before || !std::ranges::equal(findings, *before, {}, &Finding::seen, &Finding::seen)) {
        checked.table = findingTable(checked.findings);
    }
    const auto worst = findings.empty() ? Severity::Note : findings.front().severity();
    if (worst != Severity::Note || scan.isComplete) {
        checked.mark = worst == Severity::Error ? Mark::Error
            : worst == Severity::Warning        ? Mark::Warning
            : findings.empty()                  ? Mark::None
                                                : Mark::Note;
    }
    checked.headline = findings.empty() && !scan.isComplete && scan.tensorsDone == 0
        ? "Values not checked."
        : qs(findingSummary(findings)) + (scan.isComplete ? "." : " so far.");
    checked.coverage = oneLine(coverageOf(survey, &scan));
    for (const auto& warning : survey.warnings) {
        // Many are findings too, in the same words or with another ending.
        constexpr std::size_t kTellingLength = 40;
        const auto start = std::string_view(warning).substr(0, kTellingLength);
        if (std::ranges::none_of(
                findings, [&](const Finding& finding) { return finding.seen.starts_with(start); })) {
            checked.warnings << "⚠ " + oneLine(warning);
        }
    }
    if (const auto adapter = adapterShownBy(survey); adapter && !adapterNote(*adapter).empty()) {
        checked.warnings << "⚠ " + oneLine(adapterNote(*adapter));
    }
    checked.warnings.removeDuplicates();
    return checked;
}

FindingsPanel::FindingsPanel()
    : m_show(new LinkButton("Show the tensor"))
    , m_coverage(new LinkButton("What was checked"))
    , m_banner(new Banner(rowOf({m_show, m_coverage})))
    , m_table(new TableView)
    , m_warnings(plainLabel())
    , m_details(panelOf(columnOf({m_table, m_warnings})))
{
    m_table->wrapText();
    m_table->fitToRows(7);
    m_details->layout()->setContentsMargins(px(kGap), px(4), px(kGap), px(4));
    m_warnings->setIndent(px(kGap));
    setLayout(columnOf({m_banner, panelOf(ruledOf(Qt::Vertical, {m_details, panelOf(rowOf({}))}))}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
    setSizePolicy(QSizePolicy::Preferred, QSizePolicy::Maximum);
    m_banner->say(std::nullopt, {}, "Checking…");
    m_show->hide();
    m_details->parentWidget()->hide();

    const auto jump = [this](NodeId node) {
        if (const auto tensor = tensorOfFinding(node); tensor != kNoTensor) {
            Q_EMIT tensorChosen(tensor);
        }
    };
    connect(m_table, &TableView::nodeActivated, this, [this, jump](NodeId node) {
        if (node < m_findings->size()) {
            jump(node);
        }
    });
    connect(m_show, &QPushButton::clicked, this, [this, jump] { jump(m_table->currentNode()); });
    connect(m_coverage, &QPushButton::clicked, this, &FindingsPanel::coverageRequested);
    connect(m_table, &TableView::currentNodeChanged, this,
        [this](NodeId node) { m_show->setVisible(tensorOfFinding(node) != kNoTensor); });
}

/// A folded line stands for its first finding, and no line for the first of all that has a tensor.
TensorId FindingsPanel::tensorOfFinding(NodeId node) const
{
    if (!m_findings) {
        return kNoTensor;
    }
    if (node == kTopNode) {
        const auto found = std::ranges::find_if(
            *m_findings, [](const Finding& finding) { return finding.tensor != kNoTensor; });
        return found == m_findings->end() ? kNoTensor : found->tensor;
    }
    if (const auto children = m_table->arranged().arrangement.childrenOf(node); !children.empty()) {
        node = children.front();
    }
    return node < m_findings->size() ? (*m_findings)[node].tensor : kNoTensor;
}

void FindingsPanel::present(Checked checked)
{
    constexpr qsizetype kMostWarnings = 4;
    releaseInBackground(std::exchange(m_findings, checked.findings));
    if (checked.table) {
        m_table->setTable(std::move(*checked.table));
    }
    // The rest of it is on the page that the link leads to.
    m_banner->say(checked.mark, checked.coverage.section(" Not read: ", 0, 0), checked.headline);
    for (auto* link : {m_show, m_coverage}) {
        link->setMark(checked.mark.value_or(Mark::Note));
    }
    const auto& warnings = checked.warnings;
    const bool areMany = warnings.size() > kMostWarnings;
    setOrHide(m_warnings,
        warnings.mid(0, kMostWarnings).join('\n')
            + (areMany ? QString(" (%1 more on hover)").arg(warnings.size() - kMostWarnings) : ""));
    m_warnings->setToolTip(areMany ? asTooltip(warnings.join('\n')) : "");
    m_table->setHidden(m_findings->empty());
    m_details->parentWidget()->setHidden(m_findings->empty() && warnings.empty());
    m_show->setVisible(tensorOfFinding(m_table->currentNode()) != kNoTensor);
}

} // namespace ckptview::ui

#include "ui/pages/compare_header.h"

#include "core/analysis/adapter_merge.h"
#include "core/analysis/runs/run_set.h"
#include "core/formats/registry.h"
#include "core/io/text.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/network_chooser.h"

#include <QPainter>

#include <algorithm>
#include <string>
#include <vector>

namespace ckptview::ui {

namespace {

class SideLetter final : public QWidget {
public:
    explicit SideLetter(std::size_t side)
        : m_side(side)
    {
        setFixedSize(px(28), px(28));
        setAccessibleName(side == 0 ? "A" : "B");
    }

private:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        painter.setPen(Qt::NoPen);
        painter.setBrush(colours().seriesAt(m_side));
        painter.drawRoundedRect(rect(), px(kRadius), px(kRadius));
        painter.setPen(colours().page);
        painter.setFont(fontOf(Type::Verdict));
        painter.drawText(rect(), Qt::AlignCenter, accessibleName());
    }

    std::size_t m_side;
};

} // namespace

CompareHeader::CompareHeader()
{
    auto* swap = new QPushButton(glyphIcon(Glyph::Swap), {});
    swap->setObjectName("swap");
    swap->setAccessibleName("Swap sides");
    swap->setToolTip("Swap sides");
    swap->setFixedWidth(px(30));
    setLayout(rowOf({{makeSide(0), 1}, swap, {makeSide(1), 1}}));
    layout()->setContentsMargins(px(kPadding), px(10), px(kPadding), px(10));
    layout()->setSpacing(px(kPadding));
    connect(swap, &QPushButton::clicked, this, &CompareHeader::swapRequested);
}

QWidget* CompareHeader::makeSide(std::size_t index)
{
    auto& side = m_sides.at(index) = {headingLabel(), asideLabel(), asideLabel(), new NetworkChooser};
    side.name->setWordWrap(false);
    side.details->setFont(fontOf(Type::Caption));
    side.chooser->setAccessibleName(index == 0 ? "Network of A" : "Network of B");
    side.chooser->setObjectName(index == 0 ? "networkA" : "networkB");
    connect(side.chooser, &NetworkChooser::optionsChosen, this,
        [this, index](const SurveyOptions& options) { Q_EMIT networkChosen(index, options); });
    auto* words = columnOf({rowOf({side.name, {side.network, 1}}), side.details});
    words->setSpacing(px(1));
    words->itemAt(0)->layout()->setSpacing(px(kGap));
    auto* panel = panelOf(rowOf({new SideLetter(index), {words, 1}, side.chooser}));
    panel->layout()->setSpacing(px(10));
    panel->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    return panel;
}

void CompareHeader::present(const DiffPlan& plan)
{
    const std::array paths{plan.a->checkpoint->path, plan.b->checkpoint->path};
    const bool needsFolder = paths[0] != paths[1] && fileNameOf(paths[0]) == fileNameOf(paths[1]);
    const auto folders = namesOfRuns({folderOf(paths[0]), folderOf(paths[1])});
    for (std::size_t index = 0; const auto& survey : {plan.a, plan.b}) {
        const auto& side = m_sides.at(index);
        const auto& model = survey->model();
        const auto& step = survey->training.step.value;
        side.name->setText(
            oneLine((needsFolder ? folders.at(index) + "/" : "") + std::string(fileNameOf(paths.at(index)))));
        const auto adapter = mergedAdapterOf(*survey->decoded);
        side.network->setText(
            oneLine(adapter && adapter->path == paths.at(index) ? "merged into the other side"
                    : adapter     ? "with " + std::string(fileNameOf(adapter->path)) + " merged in"
                    : model.isEma ? "moving average"
                    : survey->networks.size() > 1 || model.path.empty() ? ""
                                                                        : "network " + model.path));
        std::vector<std::string> details{paths.at(index), humanCount(survey->totals.parameters)};
        if (!survey->dtypes.empty()) {
            details.push_back(std::ranges::max(survey->dtypes, {}, &Tally::sizeBytes).name);
        }
        if (!step.isBlank()) {
            details.push_back("step " + cellText(step, Unit::Count));
        }
        side.details->setText(oneLine(joined(details, "  ·  ")));
        side.chooser->setSurvey(*survey);
        side.chooser->setVisible(survey->networks.size() > 1);
        ++index;
    }
}

} // namespace ckptview::ui

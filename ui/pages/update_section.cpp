#include "ui/pages/update_section.h"

#include "core/analysis/traffic.h"
#include "core/io/text.h"
#include "ui/addresses.h"
#include "ui/charts/heat_legend.h"
#include "ui/charts/layer_map_view.h"
#include "ui/documents/outage.h"
#include "ui/widgets/controls.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

namespace ckptview::ui {

UpdateSection::UpdateSection()
    : m_caption(asideLabel())
    , m_button(new QPushButton)
    , m_legend(new HeatLegend)
    , m_measure(new Segments("What the update is measured against", {"Per weight", "Absolute", "Per rate"}))
    , m_scaling(new Segments("Scale of the update", {"Each row", "Shared"}))
    , m_map(new LayerMapView(250))
    , m_notes(dimLabel())
{
    m_button->setObjectName("measureUpdates");
    m_map->setObjectName("updateMap");
    m_map->setAccessibleName("Adam's update by layer");
    m_notes->setFont(fontOf(Type::Caption));
    setLayout(columnOf({sectionOf(columnOf({headingRow("Adam's update", m_caption,
                                                {m_button, m_legend, m_measure, m_scaling}),
                            m_map, m_notes})),
        ruleOf(Qt::Horizontal)}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);
    hide();

    m_ticker.setInterval(250);
    connect(&m_ticker, &QTimer::timeout, this, [this] {
        m_caption->setText(
            QString("Reading the moments: %1 %").arg(static_cast<int>(100 * m_progress->fraction())));
    });
    connect(m_button, &QPushButton::clicked, this,
        [this] { m_measureJob.isRunning() ? offer("Stopped.") : measure(); });
    connect(m_measure, &Segments::chosen, this, &UpdateSection::redraw);
    connect(m_scaling, &Segments::chosen, this, &UpdateSection::redraw);
    connect(m_map, &LayerMapView::itemChosen, this, [this](std::uint32_t row) {
        if (const auto parameter = m_updates->updates.at(row).slot->parameter; parameter != kNoTensor) {
            Q_EMIT tensorChosen(parameter);
        }
    });
}

void UpdateSection::setSurvey(SurveyPtr survey, std::uint64_t sizeBytes)
{
    m_survey = std::move(survey);
    m_sizeBytes = sizeBytes;
    m_hasBegun = false;
    m_mapJob.cancel();
    releaseInBackground(std::exchange(m_updates, nullptr));
    offer("How far each layer moves in a step.");
    setVisible(sizeBytes > 0);
}

void UpdateSection::offer(const QString& text)
{
    m_measureJob.cancel();
    m_ticker.stop();
    m_caption->setText(text);
    m_button->setText((bytesToScan(*m_survey->checkpoint) > 0 ? "Fetch " : "Read ")
        + qs(humanBytes(m_sizeBytes)) + " to measure it");
    m_button->show();
    for (auto* part : std::initializer_list<QWidget*>{m_legend, m_measure, m_scaling, m_map, m_notes}) {
        part->hide();
    }
}

void UpdateSection::allowReading()
{
    constexpr std::uint64_t kMostBytesUnasked = 8'000'000'000;
    if (!m_hasBegun && m_sizeBytes > 0
        && m_sizeBytes
            <= (bytesToScan(*m_survey->checkpoint) > 0 ? kMostBytesFetchedUnasked : kMostBytesUnasked)) {
        measure();
    }
}

void UpdateSection::measure()
{
    m_hasBegun = true;
    m_progress = std::make_shared<Progress>();
    m_caption->setText("Reading the moments…");
    m_button->setText("Cancel");
    m_ticker.start();
    m_measureJob.start(
        [survey = m_survey, progress = m_progress] {
            auto updates = adamUpdatesOf(survey, *progress);
            return std::pair(updates, adamUpdateGrid(*updates));
        },
        [this](const auto& result) {
            std::tie(m_updates, m_grid) = result;
            const auto& updates = m_updates->updates;
            const bool isStill =
                std::ranges::all_of(updates, [](const SlotUpdate& update) { return update.rate == 0; });
            const bool hasWeights = 2 * std::ranges::count_if(updates, [](const SlotUpdate& update) {
                return update.weightRms.has_value();
            }) >= std::ssize(updates);
            m_measure->setCurrent(static_cast<int>(isStill ? UpdateMeasure::PerRate
                    : hasWeights                           ? UpdateMeasure::Relative
                                                           : UpdateMeasure::Absolute));
            m_ticker.stop();
            m_button->hide();
            redraw();
            Q_EMIT measured(adamUpdateTable(m_updates));
        },
        [this](const Failure& failure) {
            offer(oneLine(failure.message.toStdString()));
            retryAfterOutage(this, failure, [this] { measure(); });
        });
}

void UpdateSection::redraw()
{
    const auto measure = static_cast<UpdateMeasure>(m_measure->current());
    m_mapJob.start([updates = m_updates, grid = m_grid, measure,
                       scaling = static_cast<LayerMap::Scaling>(
                           m_scaling->current())] { return adamUpdateMap(updates, grid, measure, scaling); },
        [this, measure](const LayerMapPtr& map) {
            const auto& updates = m_updates->updates;
            std::vector<std::string> notes;
            if (!updates.empty()) {
                notes.emplace_back(std::to_array(
                    {"The RMS of lr · m / (√v + eps), bias-corrected and without weight decay, over the RMS "
                     "of the weight.",
                        "The RMS of lr · m / (√v + eps), bias-corrected and without weight decay.",
                        "The RMS of m / (√v + eps), bias-corrected: near 1 where gradients agree from step "
                        "to step, near 0 where they cancel."})
                        .at(static_cast<std::size_t>(measure)));
                if (std::ranges::all_of(updates, [](const SlotUpdate& update) { return update.rate == 0; })) {
                    notes.emplace_back("The saved rate is 0, so the update itself is too.");
                }
                if (std::ranges::any_of(updates,
                        [](const SlotUpdate& update) { return update.slot->basis == NameBasis::Order; })) {
                    notes.emplace_back("The names are probable, from the order of the parameters.");
                }
                if (std::ranges::any_of(
                        updates, [](const SlotUpdate& update) { return update.slot->name.empty(); })) {
                    notes.emplace_back(
                        "A parameter that the file does not name goes by its number in the optimizer.");
                }
            }
            notes.insert(notes.end(), m_updates->notes.begin(), m_updates->notes.end());
            m_caption->setText(updates.empty() ? "" : qs(map->caption()));
            setOrHide(m_notes, oneLine(joined(notes, " ")));
            m_map->setMap(map);
            m_legend->setMap(*map);
            m_legend->setVisible(map->scaling == LayerMap::Scaling::Shared);
            for (auto* part : std::initializer_list<QWidget*>{m_measure, m_scaling, m_map}) {
                part->setHidden(updates.empty());
            }
        });
}

} // namespace ckptview::ui

#pragma once

#include "core/numerics/channel_norms.h"
#include "ui/charts/chart.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace ckptview::ui {

/// The norms of one axis's channels, with what stands out among them in words.
class NormsView final : public Chart {
    Q_OBJECT

public:
    /// The norms with what the view needs of them, prepared off the UI thread.
    struct Channels {
        std::vector<double> norms;
        ChannelSummary summary;
        /// They are the norms of B − A.
        bool isOfChange = false;
    };

    /// `noun` is "row" or "column".
    explicit NormsView(const char* noun);

    void setChannels(std::shared_ptr<const Channels> channels);
    std::function<void(const Sink&)> csvWriter() const override;

private:
    /// The channels under a column of pixels, as a range.
    std::pair<std::size_t, std::size_t> channelsAt(double x) const;
    QString summaryText() const;
    void draw(QPainter& painter) override;
    QString describe(QPointF point) const override;

    std::string m_noun;
    std::shared_ptr<const Channels> m_channels;
    QRectF m_plot;
};

} // namespace ckptview::ui

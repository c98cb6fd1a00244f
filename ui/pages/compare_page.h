#pragma once

#include "core/analysis/compare/diff.h"
#include "core/report/layer_map.h"
#include "core/report/report.h"
#include "ui/jobs.h"

#include <QLabel>
#include <QLineEdit>
#include <QPushButton>

#include <array>
#include <memory>
#include <optional>
#include <vector>

namespace ckptview::ui {

class Banner;
class Chip;
class CompareHeader;
class HeatLegend;
class Inspector;
class LayerMapView;
class LineView;
class LinkButton;
class Segments;
class TableView;

/// A diff as the page shows it, prepared off the UI thread.
struct PreparedDiff {
    DiffPtr diff;
    Table table;
    LayerMapPtr map;
    QString verdict;
    QString notes;
    /// The banner.
    std::optional<Mark> mark;
    QString headline;
    QString advice;
    /// The pair that changed most.
    NodeId largest = kTopNode;
    /// The columns in which no pair differs.
    QStringList dullColumns;

    /// Keeps the outline and the grid of `earlier` if that is of the same plan.
    static PreparedDiff of(const DiffPtr& diff, const PreparedDiff& earlier);
};

/// The settings that differ, under the file or the holder that they are in.
Table groupedSettings(const std::shared_ptr<const DiffPlan>& plan);

/// How the weights of two checkpoints differ.
class ComparePage final : public QWidget {
    Q_OBJECT

public:
    ComparePage();

    void present(PreparedDiff prepared);
    const PreparedDiff& shown() const { return m_shown; }
    /// By the pair's name, or the path on either side.
    bool select(const QString& name);
    CompareHeader* header() const { return m_header; }

Q_SIGNALS:
    void settingsRequested();

private:
    QWidget* makeList();
    QWidget* makeSide();
    void presentPlan();
    void reveal(NodeId row);
    void applyOrder(int order);
    void applyStatusFilter();
    void inspect();
    void resizeEvent(QResizeEvent* event) override;

    PreparedDiff m_shown;
    std::vector<std::size_t> m_curveRows;
    NodeId m_inspected = kTopNode;
    bool m_hasSelected = false;
    std::array<Chip*, kStatusCount> m_chips{};

    LinkButton* m_largest;
    Banner* m_banner;
    CompareHeader* m_header;
    QLabel* m_verdict;
    QLabel* m_notes;
    QLabel* m_caption;
    HeatLegend* m_legend;
    LayerMapView* m_map;
    QWidget* m_mapArea;
    QWidget* m_mapPanel;
    LineView* m_curve;
    Segments* m_order;
    QLineEdit* m_filter;
    TableView* m_view;
    QLabel* m_settingsTitle;
    TableView* m_settings;
    Inspector* m_inspector;
};

} // namespace ckptview::ui

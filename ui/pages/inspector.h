#pragma once

#include "core/report/histogram_table.h"
#include "core/report/report.h"
#include "core/report/slice.h"
#include "ui/jobs.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QLabel;
class QStackedWidget;
class QTabWidget;

namespace ckptview::ui {

class HistogramView;
class FetchButton;
class FigureRow;
class KernelView;
class NormsView;
class PlaneView;
class SliceChooser;
class TableView;
class ValueGrid;

/// Looks inside one tensor, or at how a pair differs. Only the tab in view is computed.
class Inspector final : public QWidget {
    Q_OBJECT

public:
    /// Its charts stand side by side, or one above the other.
    Inspector(const QString& prompt, Qt::Orientation orientation);

    /// One side, two, or none to show the prompt.
    void inspect(const QString& title, TensorSides sides);
    /// For a pair. One tensor gets its statistics.
    void setFigures(const std::vector<Fact>& figures);
    /// "histogram", "heatmap", "norms", "values", "quantiles" or "changes".
    void showView(const QString& name);

private:
    enum View : std::uint8_t { ChartsTab, NormsTab, ValuesTab, QuantilesTab, ChangesTab };

    bool isComparablePair() const
    {
        return m_sides.size() == 2 && m_sides[0].array().shape == m_sides[1].array().shape;
    }
    std::uint64_t bytesToFetch() const;
    void refresh();
    void readSpread();
    void showSpread();
    void readPicture();
    void readNorms();
    void readChanges();
    /// Runs `read` on the sides' arrays, and then sees that their files have not changed.
    template <class Read, class Done>
    void readSides(Job& job, Read read, Done done, Job::OnFailure failed);
    SlicePtr currentSlice() const;
    void showEvent(QShowEvent* event) override;

    QString m_prompt;
    TensorSides m_sides;
    std::optional<Spread> m_spread;
    /// The views that show the current sides.
    std::vector<View> m_fresh;
    Job m_spreadJob;
    Job m_kernelJob;
    Job m_normsJob;
    Job m_changesJob;
    QLabel* m_title;
    QLabel* m_description;
    QLabel* m_notice;
    FetchButton* m_fetch;
    FigureRow* m_figures;
    QStackedWidget* m_stack;
    QTabWidget* m_tabs;
    QComboBox* m_binning;
    QCheckBox* m_logCounts;
    HistogramView* m_histogram;
    TableView* m_quantiles;
    SliceChooser* m_chooser;
    PlaneView* m_plane;
    KernelView* m_kernels;
    std::array<NormsView*, 2> m_norms;
    ValueGrid* m_grid;
    TableView* m_changes;
};

} // namespace ckptview::ui

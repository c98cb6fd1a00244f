#include "ui/pages/inspector.h"

#include "core/io/text.h"
#include "core/numerics/views.h"
#include "ui/charts/histogram_view.h"
#include "ui/charts/plane_view.h"
#include "ui/look.h"
#include "ui/widgets/slice_chooser.h"
#include "ui/widgets/table_view.h"
#include "ui/widgets/value_grid.h"

#include <QCheckBox>
#include <QComboBox>
#include <QStackedWidget>
#include <QTabWidget>
#include <fmt/format.h>

namespace ckptview::ui {
namespace {

std::string figuresOf(const Statistics& of)
{
    const auto counts = fmt::format(
        "{}, {} NaN, {} infinite", counted(of.zeros, "zero"), withCommas(of.nan), withCommas(of.inf));
    return of.finite == 0 ? counts
                          : fmt::format("mean {:.4g}, std {:.4g}, L2 norm {:.4g}\n{}",
                                static_cast<double>(of.mean), of.deviation(), of.l2(), counts);
}

} // namespace

Inspector::Inspector(const QString& prompt)
    : m_prompt(prompt)
    , m_title(headingLabel())
    , m_description(dimLabel())
    , m_notice(dimLabel())
    , m_figures(plainLabel())
    , m_stack(new QStackedWidget)
    , m_tabs(new QTabWidget)
    , m_binning(new QComboBox)
    , m_logCounts(new QCheckBox("Log counts"))
    , m_histogram(new HistogramView)
    , m_quantiles(new TableView)
    , m_chooser(new SliceChooser)
    , m_plane(new PlaneView)
    , m_grid(new ValueGrid)
    , m_changes(new TableView)
{
    m_notice->setAlignment(Qt::AlignCenter);
    m_binning->addItems({"By value", "By binary exponent"});
    m_binning->setAccessibleName("Bins");
    m_histogram->setAccessibleName("Histogram");
    m_plane->setAccessibleName("Heat map");
    m_quantiles->fitToRows(9);
    m_tabs->setAccessibleName("Inspector");
    m_tabs->addTab(panelOf(columnOf({rowOf({m_binning, m_logCounts, {}}), {m_histogram, 3}, m_figures,
                               {m_quantiles, 2}}),
                       6),
        "Histogram");
    m_tabs->addTab(panelOf(columnOf({m_plane}), 6), "Heat map");
    m_tabs->addTab(panelOf(columnOf({m_grid}), 6), "Values");
    m_tabs->addTab(panelOf(columnOf({m_changes}), 6), "Largest changes");
    m_stack->addWidget(m_notice);
    m_stack->addWidget(panelOf(columnOf({{m_tabs, 1}, m_chooser})));
    setLayout(columnOf({m_title, m_description, {m_stack, 1}}));
    layout()->setContentsMargins(0, 0, 0, 0);

    connect(m_tabs, &QTabWidget::currentChanged, this, &Inspector::refresh);
    connect(m_binning, &QComboBox::currentIndexChanged, this, &Inspector::showSpread);
    connect(m_logCounts, &QCheckBox::toggled, this, &Inspector::showSpread);
    connect(m_chooser, &SliceChooser::changed, this, [this] {
        std::erase_if(m_fresh, [](View view) { return view == HeatMapTab || view == ValuesTab; });
        refresh();
    });
    inspect({}, {});
}

void Inspector::inspect(const QString& title, std::vector<Side> sides)
{
    m_job.cancel();
    m_plane->setSlice(nullptr);
    m_grid->setSlice(nullptr);
    m_spread.reset();
    m_fresh.clear();
    m_sides = std::move(sides);

    QStringList descriptions;
    QString notice = m_sides.empty() ? m_prompt : "";
    for (const auto& side : m_sides) {
        const auto& array = side.array();
        if (array.shapeKnown) {
            descriptions << qs(fmt::format("{} {}, {}, {}{}", array.dtypeName(), shapeText(array.shape),
                counted(array.elements, "value"), humanBytes(array.sizeBytes),
                isComplex(array.dtype) ? "; charts show magnitudes" : ""));
        }
        if (array.absence() != nullptr) {
            notice = "There are no values to show: " + oneLine(array.absence()->reason) + ".";
        } else if (array.elements == 0) {
            notice = "The tensor has no elements.";
        }
    }
    descriptions.removeDuplicates();
    setOrHide(m_title, title);
    setOrHide(m_description,
        descriptions.size() == 2 ? "A: " + descriptions[0] + "\nB: " + descriptions[1]
                                 : descriptions.value(0));
    m_notice->setText(notice);
    m_stack->setCurrentIndex(notice.isEmpty() ? 1 : 0);
    if (!notice.isEmpty()) {
        m_sides.clear();
        return;
    }

    const QSignalBlocker blocker(m_tabs);
    const bool isPair = m_sides.size() == 2;
    m_tabs->setTabText(HeatMapTab, isPair ? "Map of B − A" : "Heat map");
    m_tabs->setTabText(ValuesTab, isPair ? "Values of B − A" : "Values");
    m_tabs->setTabVisible(ChangesTab, isPair);
    for (const auto view : {HeatMapTab, ValuesTab, ChangesTab}) {
        m_tabs->setTabEnabled(view, isPair ? isComparablePair() : view != ChangesTab);
    }
    m_chooser->setShape(m_sides.back().array().shape);
    refresh();
}

void Inspector::showView(const QString& name)
{
    m_tabs->setCurrentIndex(static_cast<int>(
        std::max<qsizetype>(QStringList{"histogram", "heatmap", "values", "changes"}.indexOf(name), 0)));
}

void Inspector::showEvent(QShowEvent* /*event*/)
{
    refresh();
}

void Inspector::refresh()
{
    if (m_sides.empty() || !isVisible()) {
        return;
    }
    const auto view = static_cast<View>(m_tabs->currentIndex());
    m_chooser->setVisible((view == HeatMapTab || view == ValuesTab) && m_chooser->hasChoices());
    if (std::ranges::count(m_fresh, view) > 0) {
        return;
    }
    if (view == HistogramTab) {
        readSpread();
    } else if (view == ChangesTab) {
        readChanges();
    } else {
        if (view == HeatMapTab) {
            m_plane->setSlice(currentSlice());
        } else {
            m_grid->setSlice(currentSlice());
        }
        m_fresh.push_back(view);
    }
}

SlicePtr Inspector::currentSlice() const
{
    const auto& array = m_sides.back().array();
    const auto choice = m_chooser->choice();
    const auto& layout = m_chooser->layoutShape();
    Slice slice{{}, array.shape, layout, choice, planeOf(reshaped(array, layout), choice)};
    for (const auto& side : m_sides) {
        slice.owners.push_back(side.checkpoint);
    }
    if (m_sides.size() == 2) {
        slice.subtracted = planeOf(reshaped(m_sides.front().array(), layout), choice);
    }
    return std::make_shared<Slice>(std::move(slice));
}

void Inspector::readSpread()
{
    m_histogram->setMessage("Reading…");
    m_figures->setText("…");
    m_quantiles->setTable({});
    m_job.start(
        [sides = m_sides] {
            std::vector<const Array*> arrays;
            for (const auto& side : sides) {
                arrays.push_back(&side.array());
            }
            auto spread = spreadOf(arrays);
            for (const auto& side : sides) {
                side.checkpoint->verifyUnchanged();
            }
            return spread;
        },
        [this](Spread spread) {
            m_fresh.push_back(HistogramTab);
            m_quantiles->setTable(spreadTable(spread));
            const auto& sides = spread.sides;
            m_figures->setText(
                qs(sides.size() == 1 ? figuresOf(sides[0].statistics)
                                     : fmt::format("A: {}\nB: {}", figuresOf(sides[0].statistics),
                                           figuresOf(sides[1].statistics))));
            m_spread = std::move(spread);
            showSpread();
        },
        [this](const Failure& failure) { m_histogram->setMessage(failure.message); });
}

void Inspector::showSpread()
{
    const bool byExponent = m_binning->currentIndex() == 1;
    if (m_spread) {
        m_histogram->setHistograms(histogramsOf(*m_spread, byExponent), byExponent, m_logCounts->isChecked());
    }
}

void Inspector::readChanges()
{
    constexpr std::size_t kListedChanges = 100;
    m_changes->setTable({});
    m_job.start(
        [sides = m_sides] {
            auto table = changeTable(largestChanges(sides[0].array(), sides[1].array(), kListedChanges));
            for (const auto& side : sides) {
                side.checkpoint->verifyUnchanged();
            }
            return table;
        },
        [this](Table table) {
            m_fresh.push_back(ChangesTab);
            m_changes->setTable(std::move(table));
        },
        [this](const Failure& failure) {
            auto table = changeTable({});
            table.emptyText = failure.message.toStdString();
            m_changes->setTable(std::move(table));
        });
}

} // namespace ckptview::ui

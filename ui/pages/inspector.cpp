#include "ui/pages/inspector.h"

#include "core/analysis/traffic.h"
#include "core/io/text.h"
#include "core/numerics/views.h"
#include "core/report/layer_map.h"
#include "core/report/overview_report.h"
#include "ui/charts/histogram_view.h"
#include "ui/charts/kernel_view.h"
#include "ui/charts/norms_view.h"
#include "ui/charts/plane_view.h"
#include "ui/documents/outage.h"
#include "ui/look.h"
#include "ui/widgets/controls.h"
#include "ui/widgets/fetch_button.h"
#include "ui/widgets/figure_row.h"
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

std::vector<Fact> figuresOf(const Statistics& of)
{
    std::vector<Fact> facts;
    if (of.finite > 0) {
        facts = {{"Min", shortNumber(of.min, 4)}, {"Max", shortNumber(of.max, 4)},
            {"Mean", shortNumber(static_cast<double>(of.mean), 4)}, {"Std", shortNumber(of.deviation(), 4)},
            {"L2 norm", shortNumber(of.l2(), 4)}};
    }
    facts.insert(facts.end(),
        {{"Zeros", withCommas(of.zeros)}, {"NaN", withCommas(of.nan)}, {"Infinite", withCommas(of.inf)}});
    return facts;
}

} // namespace

Inspector::Inspector(const QString& prompt, Qt::Orientation orientation)
    : m_prompt(prompt)
    , m_title(headingLabel())
    , m_description(dimLabel())
    , m_notice(dimLabel())
    , m_fetch(new FetchButton)
    , m_figures(new FigureRow(Type::Verdict))
    , m_stack(new QStackedWidget)
    , m_tabs(new QTabWidget)
    , m_binning(new QComboBox)
    , m_logCounts(new QCheckBox("Log counts"))
    , m_histogram(new HistogramView)
    , m_quantiles(new TableView)
    , m_chooser(new SliceChooser)
    , m_plane(new PlaneView)
    , m_kernels(new KernelView)
    , m_norms{new NormsView("row"), new NormsView("column")}
    , m_grid(new ValueGrid)
    , m_changes(new TableView)
{
    m_notice->setAlignment(Qt::AlignCenter);
    m_binning->addItems({"By value", "By binary exponent"});
    m_binning->setAccessibleName("Bins");
    m_histogram->setAccessibleName("Histogram");
    m_plane->setAccessibleName("Heat map");
    m_description->setFont(fontOf(Type::Caption));
    m_logCounts->setChecked(true);
    const auto inLine = [orientation](LayoutItem first, LayoutItem second) {
        auto* box = orientation == Qt::Horizontal ? rowOf({first, second}) : columnOf({first, second});
        box->setSpacing(px(orientation == Qt::Horizontal ? 2 * kPadding : 4));
        return box;
    };
    const auto addView = [this](QLayout* box, const char* title) {
        m_tabs->addTab(panelOf(box), title);
        box->setContentsMargins(0, px(6), 0, 0);
    };
    auto* binning = rowOf({m_binning, m_logCounts, {}});
    binning->setSpacing(px(kGap));
    auto* histogram = panelOf(columnOf({binning, {m_histogram, 1}}));
    histogram->layout()->setSpacing(0);
    auto* picture = panelOf(columnOf({{m_plane, 1}, {m_kernels, 1}}));
    for (auto* part : {histogram, picture}) {
        part->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    }
    m_kernels->hide();
    m_tabs->setAccessibleName("Inspector");
    m_tabs->setDocumentMode(true);
    addView(inLine({histogram, 1}, {picture, 1}), "Charts");
    addView(inLine({m_norms[0], 1}, {m_norms[1], 1}), "Norms");
    addView(columnOf({m_grid}), "Values");
    addView(columnOf({m_quantiles}), "Quantiles");
    addView(columnOf({m_changes}), "Changes");
    m_tabs->setTabToolTip(NormsTab, "The L2 norm of each row and column, to find dead and outlier channels");
    m_stack->addWidget(panelOf(columnOf({{}, m_notice, rowOf({{}, m_fetch, {}}), {}})));
    m_stack->addWidget(panelOf(columnOf({{m_tabs, 1}})));
    auto* naming = panelOf(columnOf({m_title, m_description}));
    naming->layout()->setSpacing(px(2));
    const bool isWide = orientation == Qt::Horizontal;
    setLayout(columnOf({inLine({naming, isWide ? 2 : 0}, {m_figures, isWide ? 3 : 0}), {m_stack, 1}}));
    layout()->setContentsMargins(px(kPadding), px(10), px(kPadding), px(4));
    layout()->setSpacing(px(2));

    connect(m_tabs, &QTabWidget::currentChanged, this, &Inspector::refresh);
    connect(m_binning, &QComboBox::currentIndexChanged, this, &Inspector::showSpread);
    connect(m_logCounts, &QCheckBox::toggled, this, &Inspector::showSpread);
    connect(m_chooser, &SliceChooser::changed, this, [this] {
        std::erase_if(m_fresh, [](View view) { return view == ChartsTab || view == ValuesTab; });
        refresh();
    });
    inspect({}, {});
}

void Inspector::inspect(const QString& title, TensorSides sides)
{
    for (auto* job : {&m_spreadJob, &m_kernelJob, &m_normsJob, &m_changesJob}) {
        job->cancel();
    }
    m_figures->setFacts({});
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
            descriptions << qs(fmt::format("{} {}, {}, {}{}", typeTitleOf(array), shapeText(array.shape),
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
    m_notice->setText(notice.isEmpty() ? "Its values are on the server." : notice);
    m_fetch->hide();
    m_stack->setCurrentIndex(0);
    if (!notice.isEmpty()) {
        m_sides.clear();
        return;
    }

    const QSignalBlocker blocker(m_tabs);
    const bool isPair = m_sides.size() == 2;
    const auto& shape = m_sides.back().array().shape;
    const bool hasValues = !isPair || isComparablePair();
    m_plane->setAccessibleName(isPair ? "Map of B − A" : "Heat map");
    m_plane->setTitle(isPair ? "B − A." : "");
    m_plane->parentWidget()->setVisible(hasValues);
    m_tabs->setTabText(ValuesTab, isPair ? "B − A" : "Values");
    m_tabs->setTabVisible(NormsTab, hasValues && shape.size() > 1);
    m_tabs->setTabVisible(ValuesTab, hasValues);
    m_tabs->setTabVisible(ChangesTab, isPair && hasValues);
    m_chooser->setShape(shape, !isPair && KernelView::suits(shape));
    // Selecting a tensor is asking for it, unless it is too large to stay in the cache.
    constexpr std::uint64_t kMostBytesOfATensor = 128'000'000;
    const auto sizeBytes = bytesToFetch();
    m_fetch->offer(sizeBytes > kMostBytesOfATensor ? sizeBytes : 0, [this] {
        m_stack->setCurrentIndex(1);
        refresh();
    });
}

std::uint64_t Inspector::bytesToFetch() const
{
    if (areOnOneHost(*m_sides.front().checkpoint, *m_sides.back().checkpoint)) {
        return 0;
    }
    std::uint64_t total = 0;
    for (const auto& side : m_sides) {
        total += std::min(remoteBytesOf(*side.checkpoint), side.array().sizeBytes);
    }
    return total;
}

void Inspector::setFigures(const std::vector<Fact>& figures)
{
    m_figures->setFacts({figures});
}

template <class Read, class Done>
void Inspector::readSides(Job& job, Read read, Done done, Job::OnFailure failed)
{
    job.start([sides = m_sides, read] { return read(sides); }, std::move(done),
        [this, failed = std::move(failed)](const Failure& failure) {
            failed(failure);
            retryAfterOutage(this, failure, [this] {
                m_fresh.clear();
                refresh();
            });
        });
}

void Inspector::showView(const QString& name)
{
    m_tabs->setCurrentIndex(static_cast<int>(std::max<qsizetype>(
        QStringList{"histogram", "norms", "values", "quantiles", "changes"}.indexOf(name), 0)));
}

void Inspector::showEvent(QShowEvent* /*event*/)
{
    refresh();
}

void Inspector::refresh()
{
    if (m_sides.empty() || !isVisible() || m_stack->currentIndex() == 0) {
        return;
    }
    const auto view = static_cast<View>(m_tabs->currentIndex());
    const bool hasPicture = m_sides.size() == 1 || isComparablePair();
    // The chooser serves the heat map and the values, and stands under whichever is in sight.
    if (view == ChartsTab || view == ValuesTab) {
        (view == ChartsTab ? m_plane->parentWidget() : m_grid->parentWidget())
            ->layout()
            ->addWidget(m_chooser);
    }
    m_chooser->setVisible((view == ChartsTab || view == ValuesTab) && m_chooser->hasChoices());
    // The figures at the top are not worth reading gigabytes for, where only a few values are wanted.
    constexpr std::uint64_t kMostElementsUnasked = 200'000'000;
    const bool needsSpread =
        view == ChartsTab || view == QuantilesTab || m_sides.back().array().elements <= kMostElementsUnasked;
    if (needsSpread && !m_spread && !m_spreadJob.isRunning()) {
        readSpread();
    }
    if (std::ranges::count(m_fresh, view) > 0 || !hasPicture) {
        return;
    }
    m_fresh.push_back(view);
    if (view == ChartsTab) {
        readPicture();
    } else if (view == NormsTab) {
        readNorms();
    } else if (view == ValuesTab) {
        m_grid->setSlice(currentSlice());
    } else if (view == ChangesTab) {
        readChanges();
    }
}

void Inspector::readPicture()
{
    const bool isInColour = m_chooser->isColourChosen();
    m_plane->setHidden(isInColour);
    m_kernels->setVisible(isInColour);
    m_plane->setSlice(isInColour ? nullptr : currentSlice());
    if (!isInColour) {
        return;
    }
    m_kernels->setMessage("Reading…");
    readSides(
        m_kernelJob,
        [](const TensorSides& sides) {
            const auto& array = sides.front().array();
            KernelView::Kernels kernels{array.shape, TensorReader(array).readDoubles(0, array.elements)};
            verifyUnchanged(sides);
            return std::make_shared<const KernelView::Kernels>(std::move(kernels));
        },
        [this](std::shared_ptr<const KernelView::Kernels> kernels) {
            m_kernels->setKernels(std::move(kernels));
        },
        [this](const Failure& failure) { m_kernels->setMessage(failure.message); });
}

void Inspector::readNorms()
{
    using Both = std::array<std::shared_ptr<const NormsView::Channels>, 2>;
    const auto say = [this](const QString& message) {
        for (auto* view : m_norms) {
            view->setMessage(message);
        }
    };
    say("Reading…");
    readSides(
        m_normsJob,
        [](const TensorSides& sides) {
            Both both;
            for (std::size_t axis = 0; auto& norms : channelNormsOf(sides).byAxis) {
                const auto summary = summaryOf(norms);
                both.at(axis++) = std::make_shared<const NormsView::Channels>(
                    NormsView::Channels{std::move(norms), summary, sides.size() == 2});
            }
            return both;
        },
        [this](const Both& both) {
            m_norms[0]->setChannels(both[0]);
            m_norms[1]->setChannels(both[1]);
        },
        [say](const Failure& failure) { say(failure.message); });
}

SlicePtr Inspector::currentSlice() const
{
    return std::make_shared<Slice>(m_sides, m_chooser->layoutShape(), m_chooser->choice());
}

void Inspector::readSpread()
{
    m_histogram->setMessage("Reading…");
    m_quantiles->setTable({});
    readSides(
        m_spreadJob, spreadOf,
        [this](Spread spread) {
            m_quantiles->setTable(spreadTable(spread));
            if (spread.sides.size() == 1) {
                setFigures(figuresOf(spread.sides.front().statistics));
            }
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
    readSides(
        m_changesJob,
        [](const TensorSides& sides) { return changeTable(largestChanges(sides, kListedChanges)); },
        [this](Table table) { m_changes->setTable(std::move(table)); },
        [this](const Failure& failure) {
            auto table = changeTable({});
            table.emptyText = failure.message.toStdString();
            m_changes->setTable(std::move(table));
        });
}

} // namespace ckptview::ui

#include "ui/charts/curve_board.h"

#include "core/io/output_file.h"
#include "core/io/text.h"
#include "ui/look.h"
#include "ui/widgets/roomy_splitter.h"
#include "ui/widgets/table_view.h"

#include <QBuffer>
#include <QHeaderView>
#include <QPainter>
#include <QScrollArea>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>
#include <utility>

namespace ckptview::ui {

namespace {

constexpr std::size_t kUsualCharts = 4;

} // namespace

CurveBoard::CurveBoard(QWidget* heading)
    : m_grid(new QGridLayout)
    , m_metrics(new QMenu(this))
    , m_dots(new QCheckBox("&Dots"))
    , m_smoothing(new QSlider(Qt::Horizontal))
    , m_smoothingText(dimLabel("off"))
    , m_unzoom(new QPushButton("Un&zoom"))
    , m_empty(dimLabel())
    , m_readoutTitle(headingLabel())
    , m_readout(new TableView)
{
    auto* metrics = new QPushButton("&Metrics");
    metrics->setObjectName("metrics");
    metrics->setMenu(m_metrics);
    m_dots->setChecked(true);
    m_dots->setToolTip("Show each checkpoint as a dot");
    m_smoothing->setObjectName("smoothing");
    m_smoothing->setRange(0, 30);
    m_smoothing->setFixedWidth(px(80));
    m_smoothingText->setFixedWidth(px(34));
    m_unzoom->hide();
    m_empty->setAlignment(Qt::AlignCenter);
    m_readout->setObjectName("readout");
    m_readout->makeWide("readout");
    m_readout->setFrameShape(QFrame::NoFrame);
    m_grid->setSpacing(0);

    auto* scroller = new QScrollArea;
    scroller->setWidget(panelOf(columnOf({{m_grid, 1}, m_empty})));
    scroller->setWidgetResizable(true);
    scroller->setMinimumWidth(px(452));
    scroller->setFrameShape(QFrame::NoFrame);
    scroller->setFocusPolicy(Qt::NoFocus);
    auto* controls = rowOf({{heading, 1}, m_unzoom, m_dots, labelFor("&Smoothing", m_smoothing), m_smoothing,
        m_smoothingText, metrics});
    controls->setSpacing(px(kPadding));
    controls->setContentsMargins(px(kPadding), px(6), px(kPadding), px(6));
    setLayout(columnOf({controls,
        {new RoomySplitter(
             scroller, panelOf(columnOf({m_readoutTitle, {m_readout, 1}}), px(kGap)), 0.72, m_readout, 0.48),
            1}}));
    layout()->setContentsMargins(0, 0, 0, 0);
    layout()->setSpacing(0);

    // The columns can be as many as before, and yet of other metrics.
    connect(m_readout, &TableView::presented, this, [this] { m_readout->header()->viewport()->update(); });
    connect(m_metrics, &QMenu::aboutToShow, this, &CurveBoard::listMetrics);
    connect(m_dots, &QCheckBox::toggled, this, &CurveBoard::shareLook);
    connect(m_smoothing, &QSlider::valueChanged, this, &CurveBoard::shareLook);
    connect(m_unzoom, &QPushButton::clicked, this, [this] {
        m_look.zoom.reset();
        shareLook();
    });
}

void CurveBoard::setCharts(std::vector<CurveChart> charts)
{
    m_charts = std::move(charts);
    m_dots->setVisible(std::ranges::any_of(
        m_charts, [](const CurveChart& chart) { return !chart.series.front().dots.empty(); }));
    showCharts();
}

void CurveBoard::setChosenRuns(std::vector<std::size_t> runs)
{
    m_look.chosen = std::move(runs);
    shareLook();
}

std::vector<const CurveChart*> CurveBoard::shownCharts() const
{
    std::vector<const CurveChart*> shown;
    for (const auto& chart : m_charts) {
        if (m_wanted ? m_wanted->contains(chart.title) : shown.size() < kUsualCharts) {
            shown.push_back(&chart);
        }
    }
    return shown;
}

std::set<std::string> CurveBoard::shownTitles() const
{
    std::set<std::string> titles;
    for (const auto* chart : shownCharts()) {
        titles.insert(chart->title);
    }
    return titles;
}

CurveView* CurveBoard::newView()
{
    auto* view = new CurveView;
    const auto follow = [this, view] {
        if (m_look.axis != view->chart().axis) {
            m_look = {.axis = view->chart().axis, .chosen = m_look.chosen};
        }
    };
    connect(view, &CurveView::crosshairMoved, this, [this, follow](double x) {
        follow();
        m_look.crosshair = x;
        shareLook();
    });
    connect(view, &CurveView::zoomed, this, [this, follow](double low, double high) {
        follow();
        m_look.zoom = low < high ? std::optional(std::pair(low, high)) : std::nullopt;
        shareLook();
    });
    connect(view, &CurveView::dotActivated, this, &CurveBoard::dotActivated);
    connect(view, &CurveView::dotPicked, this, &CurveBoard::dotPicked);
    return view;
}

void CurveBoard::showCharts()
{
    const auto shown = shownCharts();
    while (m_views.size() > shown.size()) {
        delete m_views.back();
        m_views.pop_back();
    }
    const int columns = shown.size() > 1 ? 2 : 1;
    QWidget* before = findChild<QPushButton*>("metrics");
    for (std::size_t i = 0; i < shown.size(); ++i) {
        auto* view = i < m_views.size() ? m_views[i] : m_views.emplace_back(newView());
        const auto at = static_cast<int>(i);
        m_grid->removeWidget(view);
        m_grid->addWidget(
            view, at / columns, at % columns, 1, i + 1 == shown.size() ? columns - at % columns : 1);
        view->setChart(*shown[i]);
        setTabOrder(std::exchange(before, view), view);
    }
    setOrHide(m_empty,
        !shown.empty()         ? ""
            : m_charts.empty() ? "No curve yet: there is no log, and no checkpoint has been read."
                               : "Choose what to draw under Metrics.");
    shareLook();
}

void CurveBoard::listMetrics()
{
    constexpr std::size_t kMostListed = 500;
    m_metrics->clear();
    const auto titles = shownTitles();
    for (const auto& chart : std::span(m_charts).first(std::min(m_charts.size(), kMostListed))) {
        auto* action = m_metrics->addAction(withoutMnemonics(oneLine(chart.title)));
        action->setCheckable(true);
        action->setChecked(titles.contains(chart.title));
        connect(action, &QAction::toggled, this, [this, title = chart.title](bool isWanted) {
            auto wanted = shownTitles();
            if (isWanted) {
                wanted.insert(title);
            } else {
                wanted.erase(title);
            }
            m_wanted = std::move(wanted);
            showCharts();
        });
    }
    if (m_charts.size() > kMostListed) {
        m_metrics->addAction(qs(withCommas(m_charts.size() - kMostListed)) + " more are not listed")
            ->setEnabled(false);
    }
}

void CurveBoard::shareLook()
{
    // Each ten notches make the average ten times as long.
    m_look.smoothing = 1 - std::pow(10, -m_smoothing->value() / 10.0);
    m_look.showsDots = m_dots->isChecked();
    m_smoothingText->setText(m_look.smoothing == 0
            ? "off"
            : QString::number(m_look.smoothing, 'f', m_look.smoothing < 0.99 ? 2 : 3));
    m_unzoom->setVisible(m_look.zoom.has_value());
    for (auto* view : m_views) {
        view->setLook(m_look);
    }
    showReadout();
}

void CurveBoard::showReadout()
{
    auto shown = shownCharts();
    const auto at = m_look.crosshair;
    std::erase_if(shown, [&](const CurveChart* chart) { return at && chart->axis != m_look.axis; });
    std::map<std::size_t, const CurveSeries*> runs;
    for (const auto* chart : shown) {
        for (const auto& series : chart->series) {
            runs.emplace(series.run, &series);
        }
    }
    const auto valueOf = [&](const CurveChart& chart, std::size_t run) -> Datum {
        const auto series = std::ranges::find(chart.series, run, &CurveSeries::run);
        const auto index = series == chart.series.end() ? std::nullopt
            : at                                        ? series->indexNear(*at)
                                                        : std::optional(series->curve->steps.size() - 1);
        return index ? Datum(series->curve->values[*index]) : Datum(Blank::NotApplicable);
    };

    std::vector<Heading> headings{{"name", runs.size() > 1 ? "Run" : "Metric"}};
    std::vector<Datum::List> rows;
    std::vector<std::size_t> styles;
    for (const auto* chart : shown) {
        if (runs.size() > 1) {
            headings.push_back({chart->title,
                chart->title == "Learning rate"     ? "lr"
                    : chart->title == "Weight norm" ? "norm"
                                                    : chart->title,
                Unit::Number});
        } else {
            rows.push_back({chart->title, valueOf(*chart, runs.begin()->first)});
        }
    }
    if (runs.size() <= 1) {
        headings.push_back({"value", "Value", Unit::Number});
        runs.clear();
    }
    for (const auto& [run, series] : runs) {
        styles.push_back(series->style);
        auto& row = rows.emplace_back(Datum::List{series->name});
        for (const auto* chart : shown) {
            row.push_back(valueOf(*chart, run));
        }
    }
    auto table = tableOf("readout", "Values at the crosshair", headings, std::move(rows));
    if (!styles.empty()) {
        table.style = [styles](std::size_t row) { return styles[row]; };
    }
    m_readout->setTable(std::move(table));
    m_readoutTitle->setText(at
            ? qs("Nearest to " + m_look.axis + " "
                  + cellText(wholeIfItIs(*at), *at == std::floor(*at) ? Unit::Count : Unit::Number))
            : "Latest values");
}

QImage CurveBoard::picture() const
{
    QRect charts;
    std::map<std::size_t, const CurveSeries*> runs;
    for (const auto* view : m_views) {
        charts |= view->geometry();
        for (const auto& series : view->chart().series) {
            runs.emplace(series.run, &series);
        }
    }
    std::vector<std::pair<QRect, const CurveSeries*>> key;
    QRect entry(px(kPadding), px(6), 0, px(kRowHeight));
    for (const auto& [run, series] : runs) {
        entry.setWidth(px(38) + fontMetrics().horizontalAdvance(oneLine(series->name)));
        if (entry.right() > charts.width() && entry.left() > px(kPadding)) {
            entry.moveTopLeft({px(kPadding), entry.bottom() + 1});
        }
        key.emplace_back(entry, series);
        entry.translate(entry.width(), 0);
    }
    const int top = entry.bottom() + px(6);
    QImage image(QSize(std::max(charts.width(), 1), top + charts.height()) * 2, QImage::Format_RGB32);
    image.setDevicePixelRatio(2);
    image.fill(colours().page);
    QPainter painter(&image);
    painter.setFont(font());
    painter.setPen(colours().text);
    for (const auto& [box, series] : key) {
        paintSwatch(painter, QRectF(box.left(), box.top(), px(16), box.height()), series->style);
        painter.drawText(box.adjusted(px(21), 0, 0, 0), Qt::AlignVCenter, oneLine(series->name));
    }
    for (auto* view : m_views) {
        painter.drawImage(
            view->geometry().translated(QPoint(0, top) - charts.topLeft()), QImage::fromData(view->toPng()));
    }
    return image;
}

void CurveBoard::savePicture()
{
    QBuffer buffer;
    picture().save(&buffer, "PNG");
    if (const auto path = askWhereToSave(this, "curves", "PNG picture", "png"); !path.isEmpty()) {
        saveInBackground(this, path,
            [bytes = buffer.data().toStdString()](const std::string& target) { writeFile(target, bytes); });
    }
}

} // namespace ckptview::ui

// Prints the longest time, in milliseconds, for which the UI thread did not answer in each activity.
// With --runs it adds the seconds until all is drawn; with --watch it prints the load of an idle window.

#include "core/formats/json.h"
#include "ui/charts/curve_view.h"
#include "ui/charts/layer_map_view.h"
#include "ui/documents/document.h"
#include "ui/main_window.h"
#include "ui/pages/layer_section.h"
#include "ui/screenshot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspace.h"

#include <QAction>
#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QEventLoop>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QSlider>
#include <QTimer>

#include <chrono>
#include <cstdio>
#include <ctime>

using namespace ckptview;
using namespace ckptview::ui;

namespace {

double longestStall(const std::vector<std::function<void()>>& steps)
{
    QElapsedTimer clock;
    qint64 longest = 0;
    QTimer heartbeat;
    heartbeat.setTimerType(Qt::PreciseTimer);
    QObject::connect(&heartbeat, &QTimer::timeout, [&] {
        longest = std::max(longest, clock.nsecsElapsed());
        clock.restart();
    });
    heartbeat.start(1);
    clock.start();
    for (const auto& step : steps) {
        step();
        waitUntilIdle();
    }
    return static_cast<double>(longest) / 1e6;
}

Datum::Map measure(const QString& path)
{
    MainWindow window(false);
    auto& workspace = window.workspace();
    workspace.setAutomaticScanBytes(0);
    window.show();
    waitUntilIdle();
    Datum::Map stalls{
        {"opening", longestStall({[&] { workspace.open({path}); }, [&] { workspace.showPage("tensors"); }})}};
    auto* view = window.findChild<TableView*>("tensors");
    if (view == nullptr) {
        throw std::runtime_error(workspace.current()->failure().toStdString());
    }
    auto* filter = window.findChild<QLineEdit*>("filter");
    const auto filterBy = [=](const char* words) { return [=] { filter->setText(words); }; };
    const auto sortBy = [=](const char* key) { return [=] { view->sortBy(key, Qt::DescendingOrder); }; };
    const auto arrange = [=](const char* name) {
        return [=] {
            filter->parentWidget()
                ->findChild<QComboBox*>({}, Qt::FindDirectChildrenOnly)
                ->setCurrentText(name);
        };
    };
    const auto scroll = [=] {
        view->verticalScrollBar()->setValue(view->verticalScrollBar()->maximum() / 2);
    };
    stalls.emplace_back(
        "scanning", longestStall({[&] { window.findChild<QPushButton*>("workButton")->click(); }}));
    const auto colourBy = [&](int index) {
        return [&, index] { window.findChild<QComboBox*>("statistic")->setCurrentIndex(index); };
    };
    stalls.emplace_back("overview",
        longestStall({[&] { workspace.showPage("overview"); }, colourBy(1), colourBy(0),
            [&] { window.resize(window.size() + QSize(40, 40)); },
            [&] { Q_EMIT window.findChild<LayerSection*>()->findChild<LayerMapView*>()->itemChosen(1); }}));
    stalls.emplace_back("filtering",
        longestStall(
            {filterBy("1"), filterBy("123"), filterBy(""), arrange("Flat"), filterBy("1"), filterBy("")}));
    stalls.emplace_back("sorting",
        longestStall({sortBy("path"), scroll, sortBy("std"), arrange("By module"), sortBy("path"), scroll}));
    const auto words = [&] { return window.findChild<QLineEdit*>("paletteWords"); };
    const auto type = [&](const char* text) { return [&words, text] { words()->setText(text); }; };
    const auto enter = [&] {
        QKeyEvent key(QEvent::KeyPress, Qt::Key_Return, {});
        QApplication::sendEvent(words(), &key);
    };
    stalls.emplace_back("going to",
        longestStall({[&] { window.findChild<QAction*>("Go to")->trigger(); }, type("e"), type("1 2"),
            type("123"), enter}));
    stalls.emplace_back("training", longestStall({[&] { workspace.showPage("training"); }}));
    stalls.emplace_back("comparing",
        longestStall(
            {[&] { workspace.compare(path, path); }, [&] { workspace.closeTab(workspace.count() - 1); }}));
    stalls.emplace_back(
        "closing", longestStall({[&] { workspace.showPage("contents"); }, [&] { workspace.closeTab(0); }}));
    return stalls;
}

CurveView& curvesOf(MainWindow& window)
{
    for (auto* view : window.findChildren<CurveView*>()) {
        if (view->isVisible() && !view->chart().series.empty()) {
            return *view;
        }
    }
    throw std::runtime_error("no curve is shown");
}

Datum::Map measureRuns(const QString& folder)
{
    MainWindow window(false);
    auto& workspace = window.workspace();
    window.show();
    waitUntilIdle();
    QElapsedTimer clock;
    clock.start();
    Datum::Map figures{{"opening", longestStall({[&] { workspace.open({folder}); }})}};
    figures.emplace_back("seconds", static_cast<double>(clock.elapsed()) / 1e3);
    auto* view = &curvesOf(window);
    auto* slider = window.findChild<QSlider*>("smoothing");
    const auto smooth = [=](int amount) { return [=] { slider->setValue(amount); }; };
    const auto zoom = [=](double low, double high) { return [=] { Q_EMIT view->zoomed(low, high); }; };
    const auto point = [=](double step) { return [=] { Q_EMIT view->crosshairMoved(step); }; };
    figures.emplace_back("smoothing", longestStall({smooth(slider->maximum()), smooth(1)}));
    figures.emplace_back("zooming", longestStall({zoom(1000, 50'000), zoom(1000, 1100), zoom(0, 0)}));
    figures.emplace_back("pointing", longestStall({point(10), point(50'000), point(99'000)}));
    figures.emplace_back("closing", longestStall({[&] { workspace.closeTab(0); }}));
    return figures;
}

void idleFor(std::chrono::seconds time)
{
    QEventLoop loop;
    QTimer::singleShot(time, Qt::PreciseTimer, &loop, &QEventLoop::quit);
    loop.exec();
    waitUntilIdle();
}

Datum::Map measureWatching(const QString& folder)
{
    MainWindow window(false);
    window.show();
    window.workspace().open({folder});
    waitUntilIdle();
    curvesOf(window);
    // The first poll looks at every file, as does one in each minute after it.
    idleFor(std::chrono::seconds(3));
    QElapsedTimer clock;
    clock.start();
    const auto start = std::clock();
    idleFor(std::chrono::seconds(60));
    const auto busySeconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    return {{"percent", 100 * busySeconds / (static_cast<double>(clock.elapsed()) / 1e3)}};
}

} // namespace

int main(int argc, char** argv)
{
    const QApplication application(argc, argv);
    int status = 0;
    try {
        const auto arguments = QApplication::arguments();
        const auto mode = arguments.value(1);
        const auto work = mode == "--runs" ? measureRuns : mode == "--watch" ? measureWatching : measure;
        std::puts(toJson(work(arguments.back())).c_str());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "usage: stall-bench FILE | --runs FOLDER | --watch FOLDER\n%s\n", error.what());
        status = 2;
    }
    waitForJobThreads();
    return status;
}

// Prints the longest time, in milliseconds, for which the UI thread did not answer in each activity.

#include "core/formats/json.h"
#include "ui/documents/document.h"
#include "ui/main_window.h"
#include "ui/screenshot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QComboBox>
#include <QElapsedTimer>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollBar>
#include <QTimer>

#include <cstdio>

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
    stalls.emplace_back("filtering",
        longestStall(
            {filterBy("1"), filterBy("123"), filterBy(""), arrange("Flat"), filterBy("1"), filterBy("")}));
    stalls.emplace_back("sorting",
        longestStall({sortBy("path"), scroll, sortBy("std"), arrange("By module"), sortBy("path"), scroll}));
    stalls.emplace_back(
        "closing", longestStall({[&] { workspace.showPage("contents"); }, [&] { workspace.closeTab(0); }}));
    return stalls;
}

} // namespace

int main(int argc, char** argv)
{
    const QApplication application(argc, argv);
    int status = 0;
    try {
        std::puts(toJson(measure(QApplication::arguments().value(1))).c_str());
    } catch (const std::exception& error) {
        std::fprintf(stderr, "usage: stall-bench FILE\n%s\n", error.what());
        status = 2;
    }
    waitForJobThreads();
    return status;
}

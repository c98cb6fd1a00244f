#include "ui/screenshot.h"

#include "core/io/output_file.h"
#include "ui/documents/document.h"
#include "ui/main_window.h"
#include "ui/pages/inspector.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QBuffer>
#include <QEventLoop>
#include <QTimer>

namespace ckptview::ui {

void waitUntilIdle()
{
    // A result can lead, by way of a layout or a repaint, to more work; so idle must hold twice running.
    QEventLoop loop;
    QTimer timer;
    int idleTurns = 0;
    QObject::connect(&timer, &QTimer::timeout, &loop, [&] {
        // A change of size climbs the layouts by one level for each round of events.
        constexpr int kDeepestLayout = 20;
        for (int level = 0; level < kDeepestLayout; ++level) {
            QApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
        }
        idleTurns = jobsAreIdle() ? idleTurns + 1 : 0;
        if (idleTurns > 2) {
            loop.quit();
        }
    });
    timer.start(2);
    loop.exec();
}

QString showView(MainWindow& window, const View& view)
{
    waitUntilIdle();
    auto& workspace = window.workspace();
    if (!view.page.isEmpty() && !workspace.showPage(view.page)) {
        return QString("there is no page \"%1\" for these files").arg(view.page);
    }
    if (workspace.current() != nullptr && !view.tensor.isEmpty()) {
        workspace.current()->showPage("tensors");
        if (!workspace.current()->select(view.tensor)) {
            return QString("there is no tensor \"%1\" to select").arg(view.tensor);
        }
        waitUntilIdle();
        for (auto* inspector : workspace.current()->findChildren<Inspector*>()) {
            inspector->showView(view.inspector);
        }
    }
    waitUntilIdle();
    return {};
}

void saveScreenshot(MainWindow& window, const QString& path)
{
    QBuffer buffer;
    window.grab().save(&buffer, "PNG");
    writeFile(toPath(path), buffer.data().toStdString());
}

} // namespace ckptview::ui

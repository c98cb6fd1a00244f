#pragma once

#include <QString>

namespace ckptview::ui {

class MainWindow;

/// Runs the event loop until no background work is left.
void waitUntilIdle();

struct View {
    QString page;
    /// A tensor's path or name, and the inspector's tab for it.
    QString tensor;
    QString inspector;
};

/// Waits for the open files, and brings up the view. Returns what it could not find, or "".
QString showView(MainWindow& window, const View& view);

/// Throws Error if the picture cannot be written.
void saveScreenshot(MainWindow& window, const QString& path);

} // namespace ckptview::ui

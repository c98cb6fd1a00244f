#pragma once

#include "tests/support/test_support.h"
#include "ui/main_window.h"
#include "ui/screenshot.h"
#include "ui/widgets/table_view.h"
#include "ui/workspace.h"

#include <QTemporaryDir>

namespace ckptview::test {

/// A float32 tensor for a file that a test writes. Without values it is a hole of zeros.
struct TestTensor {
    std::string name;
    Shape shape;
    std::vector<float> values;
};

/// The real window on a scratch folder, with a model tester on every model that it shows.
class Driver {
public:
    Driver();

    QString pathOf(const QString& name) const { return m_folder.filePath(name); }
    /// Writes a safetensors file, whole or not at all, and returns its path.
    QString write(const QString& name, const std::vector<TestTensor>& tensors) const;
    static QString sample(const QString& name = {})
    {
        return CKPTVIEW_SOURCE_DIR "/resources/sample/" + name;
    }

    void open(const QStringList& paths, const QString& page = {});
    /// Waits for the background work, then attaches testers to new models.
    void settle();
    /// The widget of that name in the current tab; visible, unless none is.
    template <class Widget>
    Widget* find(const QString& name = {}) const
    {
        const auto all = window.workspace().currentWidget()->findChildren<Widget*>(name);
        const auto found = std::ranges::find_if(all, &QWidget::isVisible);
        return found == all.end() ? all.value(0) : *found;
    }
    /// Triggers a menu command, and answers its file dialog with `answer` if that is given.
    void trigger(const QString& command, const QString& answer = {});
    /// The text of all labels in sight.
    QString labels() const;

    ui::MainWindow window{false};

private:
    QTemporaryDir m_folder;
};

/// What the view shows under a column's key, for the rows that it keeps, from top to bottom.
QStringList columnOf(const ui::TableView* view, std::string_view key);
/// The same for the top-level lines, branches included.
QStringList topLinesOf(const ui::TableView* view, std::string_view key);

} // namespace ckptview::test

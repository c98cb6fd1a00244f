#include "tests/ui/driver.h"

#include "core/formats/json.h"
#include "core/io/byte_cursor.h"
#include "core/io/output_file.h"

#include <QAbstractItemModelTester>
#include <QAction>
#include <QApplication>
#include <QFileDialog>
#include <QLineEdit>
#include <QTimer>

namespace ckptview::test {
namespace {

int sectionOf(const ui::TableView* view, std::string_view key)
{
    const auto& columns = view->arranged().table.columns;
    return static_cast<int>(std::ranges::find(columns, key, &Column::key) - columns.begin());
}

} // namespace

Driver::Driver()
{
    window.resize(1280, 720);
    window.show();
}

QString Driver::write(const QString& name, const std::vector<TestTensor>& tensors) const
{
    Datum::Map header;
    std::uint64_t end = 0;
    for (const auto& tensor : tensors) {
        const auto begin = std::exchange(end, end + 4 * elementCount(tensor.shape));
        header.emplace_back(tensor.name,
            Datum::Map{{"dtype", "F32"}, {"shape", tensor.shape}, {"data_offsets", Shape{begin, end}}});
    }
    const auto json = toJson(header);
    std::string start;
    appendLittleEndian<std::uint64_t>(start, json.size());
    OutputFile file(ui::toPath(pathOf(name)));
    file.append(start + json);
    file.writeAt(8 + json.size() + end - 1, std::string(1, '\0'));
    for (std::uint64_t offset = 8 + json.size(); const auto& tensor : tensors) {
        file.writeAt(std::exchange(offset, offset + 4 * elementCount(tensor.shape)),
            std::as_bytes(std::span(tensor.values)));
    }
    file.commit();
    return pathOf(name);
}

void Driver::open(const QStringList& paths, const QString& page)
{
    window.workspace().open(paths);
    ui::showView(window, {page});
    settle();
}

void Driver::settle()
{
    ui::waitUntilIdle();
    for (const auto* view : window.findChildren<ui::RowView*>()) {
        if (auto* model = view->model(); model->findChild<QAbstractItemModelTester*>() == nullptr) {
            new QAbstractItemModelTester(model, model);
        }
    }
}

void Driver::trigger(const QString& command, const QString& answer)
{
    QTimer answerer;
    QObject::connect(&answerer, &QTimer::timeout, [&] {
        if (auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget())) {
            dialog->findChild<QLineEdit*>("fileNameEdit")->setText(answer);
            QMetaObject::invokeMethod(dialog, "accept");
        }
    });
    answerer.start(5);
    window.findChild<QAction*>(command)->trigger();
    answerer.stop();
    settle();
}

QString Driver::labels() const
{
    QStringList texts;
    for (const auto* label : window.findChildren<QLabel*>()) {
        if (label->isVisible()) {
            texts << label->text();
        }
    }
    return texts.join('\n');
}

QStringList columnOf(const ui::TableView* view, std::string_view key)
{
    QStringList texts;
    for (const auto row : view->arranged().arrangement.rowsInOrder()) {
        texts << ui::qs(
            view->arranged().table.columns.at(static_cast<std::size_t>(sectionOf(view, key))).textAt(row));
    }
    return texts;
}

QStringList topLinesOf(const ui::TableView* view, std::string_view key)
{
    QStringList texts;
    for (int row = 0; row < view->model()->rowCount(); ++row) {
        texts << view->model()->index(row, sectionOf(view, key)).data().toString();
    }
    return texts;
}

} // namespace ckptview::test

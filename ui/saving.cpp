#include "ui/saving.h"

#include "ui/jobs.h"
#include "ui/look.h"

#include <QFileDialog>
#include <QMessageBox>
#include <QProgressDialog>
#include <QRegularExpression>
#include <QTimer>

namespace ckptview::ui {
namespace {

class SavingDialog final : public QProgressDialog {
public:
    using QProgressDialog::QProgressDialog;
    Job job{Priority::Scan};
};

} // namespace

QString askWhereToSave(
    QWidget* parent, const QString& name, const QString& description, const QString& suffix)
{
    static QString lastFolder;
    QFileDialog dialog(
        parent, "Save " + description, lastFolder, QString("%1 (*.%2)").arg(description, suffix));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix(suffix);
    dialog.selectFile(
        name.left(80).toLower().replace(
            QRegularExpression("[^\\w.-]+", QRegularExpression::UseUnicodePropertiesOption), "_")
        + "." + suffix);
    if (dialog.exec() != QDialog::Accepted) {
        return {};
    }
    lastFolder = dialog.directory().path();
    // An export must never take a checkpoint's place, whatever was picked in the dialog.
    auto path = dialog.selectedFiles().value(0);
    if (path.endsWith("." + suffix, Qt::CaseInsensitive)) {
        return path;
    }
    // The dialog did not ask about this name.
    auto completed = path + "." + suffix;
    if (!QFileInfo::exists(completed)) {
        return completed;
    }
    showError(parent, completed + " exists already; choose it in the dialog to replace it.");
    return {};
}

void saveInBackground(QWidget* parent, const QString& path, std::function<void(const std::string&)> write)
{
    auto* window = parent->window();
    auto* dialog = new SavingDialog("Saving…", "Cancel", 0, 0, window);
    dialog->setMinimumDuration(500);
    QObject::connect(dialog, &QProgressDialog::canceled, dialog, &QObject::deleteLater);
    dialog->job.start(
        [path = toPath(path), write = std::move(write)] {
            write(path);
            return true;
        },
        [dialog](bool) { dialog->deleteLater(); },
        [dialog, window](const Failure& failure) {
            dialog->deleteLater();
            showError(window, failure.message);
        });
}

void exportCsv(QWidget* widget, const CsvSource& source)
{
    auto writer = source.csvWriter();
    auto* window = widget->window();
    if (const auto path = askWhereToSave(window, widget->accessibleName(), "CSV table", "csv");
        !path.isEmpty()) {
        saveInBackground(window, path,
            [writer = std::move(writer)](const std::string& target) { saveCsv(target, writer); });
    }
}

void showError(QWidget* parent, const QString& message)
{
    auto* box = new QMessageBox(QMessageBox::Warning, "ckptview", {}, QMessageBox::Ok, parent);
    box->setTextFormat(Qt::PlainText);
    box->setText(message);
    box->setAttribute(Qt::WA_DeleteOnClose);
    box->open();
}

} // namespace ckptview::ui

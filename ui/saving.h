#pragma once

#include "core/report/writers.h"

#include <QWidget>

namespace ckptview::ui {

/// A widget whose numbers can be exported: every table and every chart.
class CsvSource {
public:
    CsvSource() = default;
    CsvSource(const CsvSource&) = delete;
    CsvSource& operator=(const CsvSource&) = delete;
    virtual ~CsvSource() = default;

    /// Writes what is shown now, from any thread and at any later time.
    virtual std::function<void(const Sink&)> csvWriter() const = 0;
};

/// Asks where to save a file with this suffix, and before replacing one; "" if the user declines.
QString askWhereToSave(
    QWidget* parent, const QString& name, const QString& description, const QString& suffix);
/// Runs `write` in the background, with a way to cancel if it takes long and a message if it fails.
void saveInBackground(QWidget* parent, const QString& path, std::function<void(const std::string&)> write);
/// Asks for a name and saves. The widget's accessible name suggests one.
void exportCsv(QWidget* widget, const CsvSource& source);
void showError(QWidget* parent, const QString& message);

} // namespace ckptview::ui

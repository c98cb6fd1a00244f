#pragma once

#include "core/report/slice.h"
#include "ui/jobs.h"
#include "ui/saving.h"

#include <QAbstractScrollArea>

namespace ckptview::ui {

/// A slice's values. It reads only what is on screen; a QTableView would keep a record for every row.
class ValueGrid final : public QAbstractScrollArea, public CsvSource {
    Q_OBJECT

public:
    ValueGrid();

    void setSlice(SlicePtr slice);
    void setMessage(const QString& message);
    /// The window on screen, and its values row by row once they are read.
    const PlaneWindow& shownWindow() const { return m_shown; }
    const QStringList& shownTexts() const { return m_texts; }
    std::function<void(const Sink&)> csvWriter() const override;

private:
    QSize cellSize() const;
    int rowHeaderWidth() const;
    void request();

    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void scrollContentsBy(int dx, int dy) override;
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

    SlicePtr m_slice;
    PlaneWindow m_shown;
    QStringList m_texts;
    QString m_message;
    Job m_job;
};

} // namespace ckptview::ui

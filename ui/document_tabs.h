#pragma once

#include <QTabWidget>

class QToolButton;

namespace ckptview::ui {

/// The row of tabs along the top of the window, with a "+" after the last.
class DocumentTabs : public QTabWidget {
    Q_OBJECT

public:
    DocumentTabs();

    /// Keeps so much of each end of the row free, for what the window lays over it.
    void reserveEnds(int left, int right);

Q_SIGNALS:
    void additionRequested(QPoint globalPosition);
    void menuRequested(int index, QPoint globalPosition);

private:
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;

    QToolButton* m_add;
};

} // namespace ckptview::ui

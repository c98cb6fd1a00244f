#pragma once

#include "ui/jobs.h"
#include "ui/palette_search.h"

#include <QPointer>
#include <QWidget>

#include <list>
#include <vector>

class QLineEdit;
class QListWidget;

namespace ckptview::ui {

/// Ctrl+K: a box over the window that goes to whatever is typed into it.
class Palette final : public QWidget {
    Q_OBJECT

public:
    explicit Palette(QWidget* parent);
    ~Palette() override;

    /// What lies in `places` joins the destinations as it is found.
    void open(Destinations destinations, const QStringList& places);

private:
    void search();
    void present(std::vector<Destination> found);
    void go(int row);
    void dismiss();
    bool isWalking() const;
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

    Destinations m_destinations;
    std::vector<Destination> m_found;
    /// Enter was pressed before the answer came.
    bool m_isAwaited = false;
    Job m_searchJob;
    std::list<Job> m_walkJobs;
    QPointer<QWidget> m_focusBefore;
    QWidget* m_card;
    QLineEdit* m_words;
    QListWidget* m_list;
};

} // namespace ckptview::ui

#pragma once

#include "core/layouts/browsing.h"
#include "core/report/table.h"
#include "ui/jobs.h"

#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QWidget>

#include <map>
#include <memory>
#include <vector>

namespace ckptview::ui {

class PlaceTree;

/// The user's places, with a search over all that lies in them.
class Sidebar final : public QWidget {
    Q_OBJECT

public:
    explicit Sidebar(const QStringList& places);

    bool isEmpty() const { return m_shown.isEmpty(); }
    /// A place that is not kept is shown until the window closes, unless it lies in another.
    void addPlace(const QString& path, bool isKept);
    void askForPlace();
    void setStatuses(const std::map<QString, Mark>& statuses);
    void focusSearch();

Q_SIGNALS:
    void pathChosen(const QString& path);
    /// In the order of ticking.
    void ticksChanged(const QStringList& paths);
    void placesChanged(const QStringList& kept);

private:
    void removePlace(const QString& path);
    void setTicked(const QStringList& paths);
    void search();
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

    QStringList m_kept;
    QStringList m_shown;
    QStringList m_ticked;
    /// All that lies in the places, found when a search begins.
    std::shared_ptr<const std::vector<PlaceEntry>> m_everything;
    Job m_walkJob;
    Job m_searchJob;
    QLineEdit* m_search;
    QLabel* m_hint;
    QPushButton* m_untick;
    PlaceTree* m_tree;
    PlaceTree* m_found;
};

} // namespace ckptview::ui

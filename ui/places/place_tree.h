#pragma once

#include "core/layouts/browsing.h"
#include "core/report/table.h"
#include "ui/jobs.h"

#include <QTreeWidget>

#include <list>
#include <map>
#include <vector>

namespace ckptview::ui {

/// Folders as a tree in which runs and checkpoints are recognised. A folder is read when it is
/// opened, and never on the UI thread.
class PlaceTree final : public QTreeWidget {
    Q_OBJECT

public:
    PlaceTree();

    void addPlace(const QString& path);
    /// A flat list instead, as of a search.
    void showEntries(const std::vector<PlaceEntry>& entries);
    /// By path, for the runs that have been measured.
    void setStatuses(std::map<QString, Mark> statuses);
    void setTicked(const QStringList& paths);
    QStringList openFolders();
    /// Each is opened when it comes to be listed.
    void openLater(const QStringList& folders) { m_toOpen = folders; }

Q_SIGNALS:
    void pathChosen(const QString& path);
    void tickChanged(const QString& path, bool isTicked);
    void removalRequested(const QString& place);

private:
    QTreeWidgetItem* itemOf(const PlaceEntry& entry) const;
    void load(QTreeWidgetItem* item);
    void choose(QTreeWidgetItem* item);
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

    std::list<Job> m_jobs;
    std::map<QString, Mark> m_statuses;
    QStringList m_ticked;
    QStringList m_toOpen;
    bool m_hasJustTicked = false;
};

} // namespace ckptview::ui

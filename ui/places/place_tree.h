#pragma once

#include "core/layouts/browsing.h"
#include "core/report/table.h"
#include "ui/jobs.h"

#include <QTreeWidget>

#include <map>
#include <vector>

namespace ckptview::ui {

/// Folders as a tree in which runs and checkpoints are recognised. A folder is read when it is
/// opened, and never on the UI thread.
class PlaceTree final : public QTreeWidget {
    Q_OBJECT

public:
    PlaceTree();

    /// It is listed at once if `opens`.
    void addPlace(const QString& path, int row, bool opens);
    /// Its home folder, which is not listed until it is opened.
    void addHost(const QString& host);
    /// Stops the listings of this host that are on their way.
    void leaveHost(const QString& host);
    /// Lists again the folders for which this host could not be reached.
    void retryHost(const QString& host);
    /// Shows, where they wait, what ssh or a scheduler says during the login.
    void noteFromHost(const QString& host, const QString& line);
    /// The runs and checkpoints at addresses that have been listed, named by their paths.
    std::vector<PlaceEntry> listedOnServers();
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
    void keepingRequested(const QString& folder);
    void addressRequested(const QString& start);
    /// For MainWindow::serveHost.
    void hostCommandRequested(const QString& command, const QString& host);

private:
    QTreeWidgetItem* itemOf(const PlaceEntry& entry) const;
    void load(QTreeWidgetItem* item);
    bool isLoading(const QTreeWidgetItem* item) const;
    void loadAgain(QTreeWidgetItem* item);
    void choose(QTreeWidgetItem* item);
    void keyPressEvent(QKeyEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;

    /// By the path that each lists.
    std::multimap<QString, Job> m_jobs;
    std::map<QString, Mark> m_statuses;
    QStringList m_ticked;
    QStringList m_toOpen;
    bool m_hasJustTicked = false;
};

} // namespace ckptview::ui

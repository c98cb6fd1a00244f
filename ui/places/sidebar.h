#pragma once

#include "core/layouts/browsing.h"
#include "core/report/table.h"
#include "ui/jobs.h"
#include "ui/session.h"

#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QWidget>

#include <map>
#include <memory>
#include <vector>

namespace ckptview::ui {

class PlaceTree;

/// Looks like a search box, and opens the palette.
class PaletteButton final : public QPushButton {
public:
    PaletteButton();

private:
    void paintEvent(QPaintEvent* event) override;
};

/// The user's places, with a search over all that lies in them.
class Sidebar final : public QWidget {
    Q_OBJECT

public:
    explicit Sidebar(const QStringList& places);

    bool isEmpty() const { return m_shown.isEmpty() && m_hosts == 0; }
    /// A place that is not kept is shown until the window closes, unless it lies in another.
    void addPlace(const QString& path, bool isKept);
    void askForPlace();
    void addHost(const QString& host);
    void leaveHost(const QString& host);
    void retryHost(const QString& host);
    void noteFromHost(const QString& host, const QString& line);
    void setStatuses(const std::map<QString, Mark>& statuses);
    void focusSearch();
    /// A search walks these. On servers it has only what the user has listed.
    QStringList localPlaces() const;
    std::shared_ptr<const std::vector<PlaceEntry>> listedOnServers() const;
    void describeIn(Session& session) const;
    void restore(const Session& session);

Q_SIGNALS:
    void pathChosen(const QString& path);
    /// In the order of ticking.
    void ticksChanged(const QStringList& paths);
    void placesChanged(const QStringList& kept);
    void paletteRequested();
    void addressRequested(const QString& start);
    /// As pathOfTyped takes them.
    void typedDropped(const QStringList& typed);
    void hostCommandRequested(const QString& command, const QString& host);

private:
    void removePlace(const QString& path);
    void setTicked(const QStringList& paths);
    void search();
    void showCount();
    bool eventFilter(QObject* watched, QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

    QStringList m_kept;
    QStringList m_shown;
    QStringList m_ticked;
    std::size_t m_hosts = 0;
    /// Places are coming back from the last start, so those on servers stay folded.
    bool m_isRestoring = false;
    /// All that lies in the places, found when a search begins.
    std::shared_ptr<const std::vector<PlaceEntry>> m_everything;
    Job m_walkJob;
    Job m_searchJob;
    QLineEdit* m_search;
    QLabel* m_hint;
    QLabel* m_count;
    QPushButton* m_untick;
    PlaceTree* m_tree;
    PlaceTree* m_found;
};

} // namespace ckptview::ui

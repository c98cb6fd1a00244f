#pragma once

#include <QJsonObject>
#include <QList>
#include <QSize>
#include <QStringList>

#include <cstdint>
#include <optional>

namespace ckptview::ui {

/// What a tab shows: enough to open it again, and to tell it from the others.
struct TabRecord {
    enum class Kind : std::uint8_t { File, Compare, Run, Runs, Sizes };
    Kind kind = Kind::File;
    QStringList paths;
    QString title;
    QString page;
    /// Networks, tolerances and the like, as the tab's document words them.
    QJsonObject choices;

    /// Whether opening it contacts a server.
    bool needsServer() const;
};

/// What a window showed, for the next start.
struct Session {
    QList<TabRecord> tabs;
    int current = 0;
    /// The sidebar's places that are not kept for good, and its open folders.
    QStringList places;
    QStringList openFolders;

    QString toJson() const;
    /// Leaves out what it cannot understand. Nothing if a later release wrote it.
    static std::optional<Session> fromJson(const QString& text);
};

/// For each tab, the folders that say where it is from, and tell it from others of the same title.
QStringList placesOfTabs(const QList<TabRecord>& tabs);

/// The size of a first window, with room for its frame, on a screen with so much free.
QSize firstSizeOn(QSize screen);

/// With "~" for the home folder.
QString shortPath(const QString& path);

} // namespace ckptview::ui

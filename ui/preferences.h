#pragma once

#include "ui/look.h"
#include "ui/session.h"

#include <QSettings>

namespace ckptview::ui {

/// What the window remembers between runs; docs/compatibility.md lists the keys.
class Preferences {
public:
    /// Without `isKept` it starts from nothing and stores nothing, for screenshots and tests.
    explicit Preferences(bool isKept);

    QByteArray geometry() const { return m_values.value("geometry").toByteArray(); }
    void setGeometry(const QByteArray& geometry) { set("geometry", geometry); }
    QStringList recentFiles() const { return m_values.value("recent").toStringList(); }
    void addRecentFile(const QString& path);
    void clearRecentFiles() { set("recent", QStringList()); }
    QStringList places() const { return m_values.value("places").toStringList(); }
    void setPlaces(const QStringList& places) { set("places", places); }
    bool isSidebarFolded() const { return m_values.value("sidebar_folded").toBool(); }
    void setSidebarFolded(bool isFolded) { set("sidebar_folded", isFolded); }

    /// By the name of the table, the titles of the columns.
    QVariantMap hiddenColumns() const;
    void setHiddenColumns(const QVariantMap& columns);
    /// By ssh host, what starts ckptview-cli there.
    QVariantMap remoteCommands() const;
    /// "" for the usual.
    void setRemoteCommand(const QString& host, const QString& command);

    /// Nothing if a later release wrote it, which setSession then leaves alone.
    std::optional<Session> session() const { return Session::fromJson(m_values.value("session").toString()); }
    void setSession(const Session& shown);
    Theme theme() const;
    void setTheme(Theme theme);

private:
    void set(const QString& key, const QVariant& value);

    std::unique_ptr<QSettings> m_store;
    QVariantMap m_values;
};

} // namespace ckptview::ui

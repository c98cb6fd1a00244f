#include "ui/preferences.h"

#include <QJsonDocument>

namespace ckptview::ui {
namespace {

constexpr int kPreferencesVersion = 1;

/// In the order of Theme.
QStringList themeNames()
{
    return {"system", "light", "dark"};
}

} // namespace

Preferences::Preferences(bool isKept)
{
    if (!isKept) {
        return;
    }
    m_store = std::make_unique<QSettings>(QSettings::IniFormat, QSettings::UserScope, "ckptview", "ckptview");
    // A later release's settings are left as they are.
    if (m_store->value("version").toInt() > kPreferencesVersion) {
        m_store.reset();
    } else {
        for (const auto& key : m_store->allKeys()) {
            m_values[key] = m_store->value(key);
        }
    }
}

void Preferences::set(const QString& key, const QVariant& value)
{
    m_values[key] = value;
    if (!m_store) {
        return;
    }
    m_store->setValue("version", kPreferencesVersion);
    m_store->setValue(key, value);
}

void Preferences::addRecentFile(const QString& path)
{
    constexpr qsizetype kMostRecentFiles = 10;
    auto paths = recentFiles();
    paths.removeAll(path);
    paths.prepend(path);
    set("recent", paths.mid(0, kMostRecentFiles));
}

QVariantMap Preferences::hiddenColumns() const
{
    return QJsonDocument::fromJson(m_values.value("hidden_columns").toString().toUtf8()).toVariant().toMap();
}

void Preferences::setHiddenColumns(const QVariantMap& columns)
{
    if (const QString json = QJsonDocument::fromVariant(columns).toJson(QJsonDocument::Compact);
        json != m_values.value("hidden_columns", "{}").toString()) {
        set("hidden_columns", json);
    }
}

QVariantMap Preferences::remoteCommands() const
{
    return QJsonDocument::fromJson(m_values.value("remote_commands").toString().toUtf8()).toVariant().toMap();
}

void Preferences::setRemoteCommand(const QString& host, const QString& command)
{
    auto commands = remoteCommands();
    commands[host] = command;
    if (command.isEmpty()) {
        commands.remove(host);
    }
    set("remote_commands", QString(QJsonDocument::fromVariant(commands).toJson(QJsonDocument::Compact)));
}

void Preferences::setSession(const Session& shown)
{
    if (const auto json = shown.toJson(); json != m_values.value("session").toString() && session()) {
        set("session", json);
    }
}

Theme Preferences::theme() const
{
    return static_cast<Theme>(
        std::max<qsizetype>(themeNames().indexOf(m_values.value("theme").toString()), 0));
}

void Preferences::setTheme(Theme theme)
{
    set("theme", themeNames().at(static_cast<qsizetype>(theme)));
}

} // namespace ckptview::ui

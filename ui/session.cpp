#include "ui/session.h"

#include "core/layouts/run_finder.h"
#include "ui/addresses.h"

#include <QDir>
#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include <algorithm>

namespace ckptview::ui {

namespace {

constexpr int kSessionVersion = 1;

/// In the order of TabRecord::Kind.
QStringList tabKindNames()
{
    return {"file", "compare", "run", "runs", "sizes"};
}

QStringList textsOf(const QJsonValue& list)
{
    auto texts = list.toVariant().toStringList();
    texts.removeAll(QString());
    return texts;
}

/// The names along a path, the innermost first.
QStringList namesUpward(const QString& path)
{
    auto names = path.split('/', Qt::SkipEmptyParts);
    std::ranges::reverse(names);
    return names;
}

/// The first name from `depth` upward that is the user's own, and not one that every run or download has.
QString tellingName(const QStringList& names, qsizetype depth)
{
    for (auto at = depth; at < std::min(names.size(), depth + 3); ++at) {
        if (names[at].startsWith("models--")) {
            return names[at].section("--", -1);
        }
    }
    const bool isHolder = depth + 1 < names.size() && isCheckpointHolder(names[depth].toStdString());
    return names.value(isHolder ? depth + 1 : depth);
}

QString usualPlaceOf(const TabRecord& tab)
{
    const bool isFolderOfRuns = tab.kind == TabRecord::Kind::Runs && tab.paths.size() == 1;
    QStringList places;
    for (const auto& path : tab.paths) {
        const auto names = namesUpward(path);
        const bool isHolder =
            tab.kind == TabRecord::Kind::Run && isCheckpointHolder(names.value(0).toStdString());
        const auto name = tellingName(names, isFolderOfRuns ? 0 : isHolder ? 2 : 1);
        const auto host = sshHostOf(path);
        places << (host.isEmpty() || name == host ? name : host + ":" + name);
    }
    places.removeDuplicates();
    if (tab.kind == TabRecord::Kind::Compare && tab.title == places.join(" → ")) {
        return {};
    }
    return places.mid(0, 2).join(", ") + (places.size() > 2 ? QString(" +%1").arg(places.size() - 2) : "");
}

/// The innermost name in which a tab's paths differ from another's.
QString firstDifference(const TabRecord& tab, const TabRecord& other)
{
    for (qsizetype at = 0; at < tab.paths.size(); ++at) {
        const auto ours = namesUpward(tab.paths[at]);
        const auto theirs = namesUpward(other.paths.value(at));
        if (const auto differing = std::ranges::mismatch(ours, theirs).in1; differing != ours.end()) {
            return *differing;
        }
    }
    return {};
}

} // namespace

bool TabRecord::needsServer() const
{
    const QStringList bases{
        choices["base"].toString(), choices["a"]["base"].toString(), choices["b"]["base"].toString()};
    return std::ranges::any_of(paths + bases, isAddress);
}

QString Session::toJson() const
{
    QJsonArray list;
    for (const auto& tab : tabs) {
        list.append(QJsonObject{{"kind", tabKindNames().at(static_cast<qsizetype>(tab.kind))},
            {"paths", QJsonArray::fromStringList(tab.paths)}, {"title", tab.title}, {"page", tab.page},
            {"choices", tab.choices}});
    }
    return QJsonDocument(QJsonObject{{"version", kSessionVersion}, {"tabs", list}, {"current", current},
                             {"places", QJsonArray::fromStringList(places)},
                             {"open_folders", QJsonArray::fromStringList(openFolders)}})
        .toJson(QJsonDocument::Compact);
}

std::optional<Session> Session::fromJson(const QString& text)
{
    const auto json = QJsonDocument::fromJson(text.toUtf8()).object();
    if (json["version"].toInt() > kSessionVersion) {
        return std::nullopt;
    }
    Session session{.places = textsOf(json["places"]), .openFolders = textsOf(json["open_folders"])};
    const auto tabs = json["tabs"].toArray();
    for (qsizetype at = 0; at < tabs.size(); ++at) {
        const auto tab = tabs[at].toObject();
        const auto kindIndex = tabKindNames().indexOf(tab["kind"].toString());
        const auto kind = static_cast<TabRecord::Kind>(std::max<qsizetype>(kindIndex, 0));
        const auto paths = textsOf(tab["paths"]);
        const int needed = kind == TabRecord::Kind::Compare ? 2 : kind == TabRecord::Kind::Sizes ? 0 : 1;
        if (kindIndex >= 0 && paths.size() >= needed) {
            session.current =
                at <= json["current"].toInt() ? static_cast<int>(session.tabs.size()) : session.current;
            session.tabs.append(
                {kind, paths, tab["title"].toString(), tab["page"].toString(), tab["choices"].toObject()});
        }
    }
    return session;
}

QStringList placesOfTabs(const QList<TabRecord>& tabs)
{
    QStringList usual;
    std::ranges::transform(tabs, std::back_inserter(usual), usualPlaceOf);
    QStringList places;
    for (qsizetype at = 0; at < tabs.size(); ++at) {
        QStringList names;
        int twinsBefore = 0;
        for (qsizetype other = 0; other < tabs.size(); ++other) {
            if (other != at && tabs[other].title == tabs[at].title && usual[other] == usual[at]) {
                names << firstDifference(tabs[at], tabs[other]);
                twinsBefore += other < at && tabs[other].paths == tabs[at].paths ? 1 : 0;
            }
        }
        names << usual[at];
        names.removeAll(QString());
        names.removeDuplicates();
        places
            << (names.join('/') + (twinsBefore > 0 ? QString(" (%1)").arg(twinsBefore + 1) : "")).trimmed();
    }
    return places;
}

QSize firstSizeOn(QSize screen)
{
    return QSize(1440, 900).boundedTo(screen - QSize(32, 64));
}

QString shortPath(const QString& path)
{
    const auto home = QDir::homePath();
    return home != "/" && (path == home || path.startsWith(home + "/")) ? "~" + path.mid(home.size()) : path;
}

} // namespace ckptview::ui

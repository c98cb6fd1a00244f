#pragma once

#include <QStringList>

#include <cstdint>

class QMimeData;

namespace ckptview::ui {

// Inside the window a path is absolute, or an address without its secrets. None of these contacts anything.

bool isAddress(const QString& path);
/// The ssh host of a path, or "".
QString sshHostOf(const QString& path);
/// The hosts of these, each once.
QStringList sshHostsOf(const QStringList& paths);

/// Whether the user's text has the form of an address, "host:/path" included.
bool looksLikeAddress(const QString& typed);
/// The path for what the user typed, pasted or gave as an argument. Only here does an address lose its
/// password and signature, so nothing else may be stored or shown. Throws Error for an address that is not
/// read.
QString pathOfTyped(const QString& typed);
/// The files and addresses that are dropped or pasted, as pathOfTyped takes them.
QStringList typedIn(const QMimeData& data);

/// So little is fetched without a click.
constexpr std::uint64_t kMostBytesFetchedUnasked = 16'000'000;

} // namespace ckptview::ui

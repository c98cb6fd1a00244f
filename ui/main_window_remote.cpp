#include "core/io/error.h"
#include "core/remote/config_hosts.h"
#include "core/remote/hosts.h"
#include "ui/addresses.h"
#include "ui/dialogs/address_dialog.h"
#include "ui/dialogs/copy_program_dialog.h"
#include "ui/documents/file_document.h"
#include "ui/main_window.h"
#include "ui/places/sidebar.h"
#include "ui/saving.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QClipboard>
#include <QDir>
#include <QMimeData>

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

namespace ckptview::ui {

// The part of MainWindow that takes addresses, and keeps the settings of hosts.

void MainWindow::offerHosts(bool readsSshConfig)
{
    const auto commands = m_preferences.remoteCommands();
    for (const auto& host : commands.keys()) {
        setRemoteCommand(toPath(host), toPath(commands[host].toString()));
    }
    for (const auto& host :
        readsSshConfig ? hostsOfSshConfig(toPath(QDir::homePath() + "/.ssh")) : std::vector<std::string>()) {
        m_sidebar->addHost(qs(host));
    }
    onSshMessage([window = QPointer(this)](const std::string& host, const std::string& line) {
        QMetaObject::invokeMethod(
            qApp,
            [window, name = qs(host), text = oneLine(line)] {
                if (window) {
                    std::ranges::for_each(window->m_workspace->documents(),
                        [&](Document* document) { document->noteFromHost(name, text); });
                    window->m_sidebar->noteFromHost(name, text);
                }
            },
            Qt::QueuedConnection);
    });
    connect(m_sidebar, &Sidebar::addressRequested, this,
        [this](const QString& start) { askForAddress(start, true); });
    connect(m_sidebar, &Sidebar::typedDropped, this, [this](const QStringList& typed) {
        for (const auto& path : pathsOfTyped(typed)) {
            m_sidebar->addPlace(isAddress(path) ? path : QDir::cleanPath(path), true);
        }
    });
    connect(m_sidebar, &Sidebar::hostCommandRequested, this, &MainWindow::serveHost);
    connect(m_workspace, &Workspace::hostCommandRequested, this, &MainWindow::serveHost);
}

void MainWindow::serveHost(const QString& command, const QString& host)
{
    if (command == "disconnect") {
        // First, or their work would connect anew.
        for (auto* document : m_workspace->documents()) {
            document->leaveHost(host);
        }
        m_sidebar->leaveHost(host);
        disconnectHost(toPath(host));
        return;
    }
    if (command == "copy-program") {
        offerToCopyProgram(host);
        return;
    }
    const auto before = m_preferences.remoteCommands().value(host).toString();
    askForRemoteCommand(this, host, before, [this, host, before](const QString& chosen) {
        if (chosen != before) {
            m_preferences.setRemoteCommand(host, chosen);
            setRemoteCommand(toPath(host), toPath(chosen));
            serveHost("disconnect", host);
        }
    });
}

void MainWindow::offerToCopyProgram(const QString& host)
{
    auto* dialog = new CopyProgramDialog(this, host, bundledFolder("hosts"));
    connect(dialog, &CopyProgramDialog::remoteCommandRequested, this,
        [this, host] { serveHost("remote-command", host); });
    connect(dialog, &CopyProgramDialog::copied, this, [this, host] {
        // An older program may still be serving us.
        serveHost("disconnect", host);
        m_sidebar->retryHost(host);
        for (auto* document : m_workspace->documents()) {
            if (document->isCutOff() && !document->failure().isEmpty()
                && sshHostOf(document->failedOrigin()) == host) {
                document->reload();
            }
        }
    });
    dialog->open();
}

QStringList MainWindow::pathsOfTyped(const QStringList& typed)
{
    try {
        QStringList paths;
        std::ranges::transform(typed, std::back_inserter(paths), pathOfTyped);
        return paths;
    } catch (const Error& error) {
        showError(this, error.what());
        return {};
    }
}

void MainWindow::openTyped(const QStringList& typed)
{
    m_workspace->open(pathsOfTyped(typed));
}

void MainWindow::askForAddress(const QString& start, bool isForPlace)
{
    QStringList actions{"Open", "Follow as a &run", "Add to the &places"};
    if (isForPlace) {
        actions = QStringList{actions.back()};
    }
    (new AddressDialog(this, isForPlace ? "Add an address" : "Open an address", start, actions,
         [this, isForPlace](int action, const QString& path) {
             if (isForPlace || action == 2) {
                 m_sidebar->addPlace(path, true);
                 m_sidebar->show();
             } else if (action == 1) {
                 m_workspace->openRun({path});
             } else {
                 m_workspace->open({path});
             }
         }))
        ->open();
}

void MainWindow::askToCompareWithAddress()
{
    const auto path = currentFile()->path();
    (new AddressDialog(this, "Compare with an address", isAddress(path) ? path : "", {"Compare"},
         [this, path](int, const QString& other) { m_workspace->compare(path, other); }))
        ->open();
}

void MainWindow::openCopiedAddress()
{
    const auto* copied = QApplication::clipboard()->mimeData();
    if (const auto typed = copied != nullptr ? typedIn(*copied) : QStringList(); !typed.isEmpty()) {
        openTyped(typed);
    } else {
        askForAddress({}, false);
    }
}

} // namespace ckptview::ui

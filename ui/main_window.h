#pragma once

#include "core/analysis/survey.h"
#include "ui/jobs.h"
#include "ui/preferences.h"

#include <QMainWindow>
#include <QPointer>
#include <QTimer>

class QMenu;
class QStackedWidget;

namespace ckptview::ui {

class Chart;
class FileDocument;
class Palette;
class Sidebar;
class WelcomePage;
class Workspace;

/// The menus and the sidebar around the workspace.
class MainWindow final : public QMainWindow {
    Q_OBJECT

public:
    explicit MainWindow(bool keepsPreferences);
    ~MainWindow() override;

    Workspace& workspace() const { return *m_workspace; }
    /// From now on the tabs and places are noted for the next start. Without `restoresTabs`, the last
    /// ones count as closed, and can be reopened.
    void beginSession(bool restoresTabs);

    /// Opens what the user typed, dropped or gave as arguments.
    void openTyped(const QStringList& typed);

private:
    /// What must hold for an action to be enabled.
    enum class Needs : std::uint8_t { Nothing, Tab, ClosedTab, Results, File, Graph, Tensor, Chart };

    QAction* addCommand(QMenu* menu, const QString& text, const QKeySequence& keys, Needs needs,
        const std::function<void()>& action);
    void addFileMenu();
    void addViewMenu();
    void addCompareMenu();
    void addHelpMenu();
    void addSidebar(bool readsSshConfig);
    void addTopRow();
    /// The menus stand above the sidebar, or else before the tabs.
    void arrangeTopRow();
    void toggleSidebar();
    void showPalette();
    void saveSession();
    void askToReplace();
    void updateCommands();
    void runCommand(const QString& name);
    void showRecentFiles();

    FileDocument* currentFile() const;
    /// The table or chart that last had the focus, if it is in sight; else the page's main table.
    QWidget* exportableInView() const;
    Chart* chartInView() const;
    QStringList askForFiles(const QString& title);
    void askToOpenFolder(bool asRun);
    void askToCompare();
    void exportReportAsCsv();
    void saveHtmlReport();
    void listLoaders(QMenu* menu);
    /// What came with the program: in a download or an installation, a macOS bundle, or the source tree.
    static QString bundledFolder(const QString& name);
    /// Where a dialog for local files starts.
    QString recentFolder() const;

    void offerHosts(bool readsSshConfig);
    /// "disconnect", "remote-command" or "copy-program".
    void serveHost(const QString& command, const QString& host);
    void offerToCopyProgram(const QString& host);
    /// None, after a message, if one is refused.
    QStringList pathsOfTyped(const QStringList& typed);
    void askForAddress(const QString& start, bool isForPlace);
    void askToCompareWithAddress();
    void openCopiedAddress();

    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;
    void closeEvent(QCloseEvent* event) override;
    bool eventFilter(QObject* watched, QEvent* event) override;

    Preferences m_preferences;
    std::vector<std::pair<QAction*, Needs>> m_commands;
    QPointer<QWidget> m_lastExportable;
    Job m_loaderJob;
    QStackedWidget* m_stack;
    WelcomePage* m_welcome;
    Sidebar* m_sidebar = nullptr;
    Workspace* m_workspace;
    QMenuBar* m_menus;
    /// The menus, and the button that folds the sidebar.
    QWidget* m_menuRow = nullptr;
    QWidget* m_goTo = nullptr;
    /// Made when it is first wanted.
    Palette* m_palette = nullptr;
    QTimer m_sessionTimer;
    bool m_keepsSession = false;
    QMenu* m_recentMenu = nullptr;
};

} // namespace ckptview::ui

#include "ui/main_window.h"

#include "core/formats/format_table.h"
#include "core/io/output_file.h"
#include "core/io/text.h"
#include "core/python/loader_code.h"
#include "core/remote/hosts.h"
#include "core/report/html_report.h"
#include "ui/addresses.h"
#include "ui/charts/chart.h"
#include "ui/dialogs/address_dialog.h"
#include "ui/dialogs/convert_dialog.h"
#include "ui/documents/file_document.h"
#include "ui/pages/welcome_page.h"
#include "ui/places/sidebar.h"
#include "ui/saving.h"
#include "ui/widgets/column_layout.h"
#include "ui/workspace.h"

#include <QActionGroup>
#include <QApplication>
#include <QClipboard>
#include <QDropEvent>
#include <QFileDialog>
#include <QLineEdit>
#include <QMenuBar>
#include <QMessageBox>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>

namespace ckptview::ui {
namespace {

QString openFilters()
{
    return qs("Checkpoints (*." + joined(formatExtensions(), " *.") + ");;All files (*)");
}

} // namespace

MainWindow::MainWindow(bool keepsPreferences)
    : m_preferences(keepsPreferences)
    , m_stack(new QStackedWidget)
    , m_workspace(new Workspace)
    , m_menus(new QMenuBar)
{
    QApplication::setWindowIcon(QIcon(":/icons/ckptview.png"));
    applyTheme(m_preferences.theme());
    hiddenColumns() = m_preferences.hiddenColumns();
    m_welcome = new WelcomePage;
    m_stack->addWidget(m_welcome);
    m_stack->addWidget(m_workspace);
    addSidebar(keepsPreferences);
    setAcceptDrops(true);
    // Whatever the pages would like, the window can be made to fit a small screen.
    setMinimumSize(640, 400);
    if (!restoreGeometry(m_preferences.geometry())) {
        resize(keepsPreferences ? firstSizeOn(screen()->availableSize()) : QSize(1280, 800));
    }
    addFileMenu();
    addViewMenu();
    addCompareMenu();
    addHelpMenu();
    addTopRow();

    connect(m_welcome, &WelcomePage::commandRequested, this, &MainWindow::runCommand);
    connect(m_welcome, &WelcomePage::pathChosen, this,
        [this](const QString& path) { m_workspace->open({path}); });
    connect(m_workspace, &Workspace::changed, this, &MainWindow::updateCommands);
    connect(m_workspace, &Workspace::commandRequested, this, &MainWindow::runCommand);
    connect(m_workspace, &Workspace::opened, this, [this](const QString& path) {
        m_preferences.addRecentFile(path);
        showRecentFiles();
    });
    connect(qApp, &QApplication::focusChanged, this, [this](QWidget* /*before*/, QWidget* now) {
        if (dynamic_cast<CsvSource*>(now) != nullptr && now->window() == this) {
            m_lastExportable = now;
        }
    });
    showRecentFiles();
    updateCommands();
}

MainWindow::~MainWindow()
{
    // Both signal while the children go, when our members are gone already.
    m_workspace->disconnect(this);
    onSshMessage([](const std::string&, const std::string&) { });
    qApp->disconnect(this);
    m_sidebar->removeEventFilter(this);
    centralWidget()->removeEventFilter(this);
}

QAction* MainWindow::addCommand(QMenu* menu, const QString& text, const QKeySequence& keys, Needs needs,
    const std::function<void()>& action)
{
    auto* command = menu->addAction(text, this, action);
    command->setShortcut(keys);
    command->setObjectName(QString(text).remove('&').remove("…"));
    m_commands.emplace_back(command, needs);
    connect(menu, &QMenu::aboutToShow, this, &MainWindow::updateCommands, Qt::UniqueConnection);
    return command;
}

void MainWindow::addFileMenu()
{
    auto* menu = m_menus->addMenu("&File");
    addCommand(menu, "&Open…", QKeySequence::Open, Needs::Nothing,
        [this] { m_workspace->open(askForFiles("Open checkpoints")); });
    addCommand(menu, "Open &folder…", {"Ctrl+Shift+O"}, Needs::Nothing, [this] { askToOpenFolder(false); });
    addCommand(menu, "Open an a&ddress…", {"Ctrl+L"}, Needs::Nothing, [this] { askForAddress({}, false); });
    addCommand(menu, "Open the copied addre&ss", QKeySequence::Paste, Needs::Nothing,
        [this] { openCopiedAddress(); });
    addCommand(menu, "Add a &place…", {"Ctrl+Shift+P"}, Needs::Nothing, [this] { m_sidebar->askForPlace(); });
    m_recentMenu = menu->addMenu("Open &recent");
    addCommand(
        menu, "Re&load", QKeySequence::Refresh, Needs::Tab, [this] { m_workspace->current()->reload(); });
    menu->addSeparator();
    addCommand(menu, "&Export CSV…", {"Ctrl+E"}, Needs::Results, [this] {
        if (auto* widget = exportableInView()) {
            exportCsv(widget, dynamic_cast<CsvSource&>(*widget));
        } else {
            showError(this, "This page has no table to export.");
        }
    });
    addCommand(menu, "Export &all tables as CSV…", {"Ctrl+Shift+E"}, Needs::Results,
        [this] { exportReportAsCsv(); });
    addCommand(menu, "Save &HTML report…", {"Ctrl+H"}, Needs::Results, [this] { saveHtmlReport(); });
#ifdef QT_SVG_LIB
    const QStringList suffixes{"png", "svg"};
#else
    const QStringList suffixes{"png"};
#endif
    for (const auto& suffix : suffixes) {
        addCommand(menu, "Save chart as &" + suffix.toUpper() + "…", {}, Needs::Chart, [this, suffix] {
            if (auto* chart = chartInView()) {
                chart->savePicture(suffix);
            }
        });
    }
    menu->addSeparator();
    addCommand(menu, "Con&vert…", {"Ctrl+Shift+C"}, Needs::File,
        [this] { showConvertDialog(this, currentFile()->survey()); });
    addCommand(menu, "Save &tensor as .npy…", {}, Needs::Tensor,
        [this] { saveTensorAsNpy(this, currentFile()->survey(), currentFile()->selectedTensor()); });
    auto* loaders = menu->addMenu("Cop&y loading code");
    loaders->setObjectName("loaders");
    connect(menu, &QMenu::aboutToShow, this, [this, loaders] { listLoaders(loaders); });
    menu->addSeparator();
    addCommand(menu, "&Close tab", {"Ctrl+W"}, Needs::Tab,
        [this] { m_workspace->closeTab(m_workspace->currentIndex()); });
    addCommand(
        menu, "Reope&n a closed tab", {"Ctrl+Shift+T"}, Needs::ClosedTab, [this] { m_workspace->reopen(); });
    addCommand(menu, "&Quit", {"Ctrl+Q"}, Needs::Nothing, [this] { close(); });
}

void MainWindow::addViewMenu()
{
    auto* menu = m_menus->addMenu("&View");
    for (int number = 1;
        const QString name : {"&Overview", "&Tensors", "T&raining", "&Contents", "&Graph", "F&iles"}) {
        addCommand(menu, name, {QString("Ctrl+%1").arg(number++)},
            name == "&Graph" ? Needs::Graph : Needs::File,
            [this, page = QString(name).remove('&').toLower()] { m_workspace->showPage(page); });
    }
    menu->addSeparator();
    addCommand(menu, "&Filter", QKeySequence::Find, Needs::Results, [this] {
        const auto filterInView = [this] {
            const auto filters = m_workspace->current()->findChildren<QLineEdit*>("filter");
            const auto found = std::ranges::find_if(filters, &QWidget::isVisible);
            return found == filters.end() ? nullptr : *found;
        };
        if (filterInView() == nullptr) {
            m_workspace->current()->showPage("tensors");
        }
        if (auto* filter = filterInView()) {
            filter->setFocus();
            filter->selectAll();
        }
    });
    addCommand(menu, "Side&bar", {"Ctrl+B"}, Needs::Nothing, [this] { toggleSidebar(); });
    addCommand(menu, "Go to…", {"Ctrl+K"}, Needs::Nothing, [this] { showPalette(); });
    addCommand(menu, "Filter the pl&aces", {}, Needs::Nothing, [this] {
        m_sidebar->show();
        m_sidebar->focusSearch();
    });
    addCommand(menu, "&Load group rules…", {}, Needs::File, [this] { currentFile()->chooseRules(); });
    for (const auto& [text, keys, step] :
        {std::tuple("&Next tab", "Ctrl+PgDown", 1), std::tuple("&Previous tab", "Ctrl+PgUp", -1)}) {
        addCommand(menu, text, {keys}, Needs::Tab, [this, step] {
            m_workspace->setCurrentIndex(
                (m_workspace->currentIndex() + m_workspace->count() + step) % m_workspace->count());
        });
    }
    auto* themes = menu->addMenu("Th&eme");
    auto* group = new QActionGroup(this);
    for (const auto& [text, theme] : {std::pair("&System", Theme::System), std::pair("&Light", Theme::Light),
             std::pair("&Dark", Theme::Dark)}) {
        auto* action = group->addAction(themes->addAction(text, this, [this, theme] {
            m_preferences.setTheme(theme);
            applyTheme(theme);
        }));
        action->setCheckable(true);
        action->setChecked(theme == m_preferences.theme());
    }
}

void MainWindow::addCompareMenu()
{
    auto* menu = m_menus->addMenu("&Compare");
    addCommand(menu, "Compare &with…", {"Ctrl+D"}, Needs::File, [this] { askToCompare(); });
    addCommand(menu, "Compare with an &address…", {"Ctrl+Shift+D"}, Needs::File,
        [this] { askToCompareWithAddress(); });
    auto* withOpen = menu->addMenu("Compare with an &open file");
    connect(menu, &QMenu::aboutToShow, this, [this, withOpen] {
        withOpen->clear();
        const auto tabs = m_workspace->records();
        const auto places = placesOfTabs(tabs);
        for (int index = 0; currentFile() != nullptr && index < tabs.size(); ++index) {
            if (tabs[index].kind == TabRecord::Kind::File && index != m_workspace->currentIndex()) {
                withOpen->addAction(withoutMnemonics(tabs[index].title + "\t" + places[index]), this,
                    [this, a = currentFile()->path(), b = tabs[index].paths.front()] {
                        m_workspace->compare(a, b);
                    });
            }
        }
        withOpen->setEnabled(!withOpen->isEmpty());
    });
    addCommand(
        menu, "&Sizes side by side", {"Ctrl+Shift+S"}, Needs::Tab, [this] { m_workspace->showSizes(); });
    addCommand(menu, "Follow a &run…", {"Ctrl+Shift+R"}, Needs::Nothing, [this] { askToOpenFolder(true); });
}

void MainWindow::addHelpMenu()
{
    auto* menu = m_menus->addMenu("&Help");
    addCommand(menu, "Open the &sample runs", {}, Needs::Nothing,
        [this] { m_workspace->open({bundledFolder("sample")}); });
    addCommand(menu, "&About ckptview", {}, Needs::Nothing, [this] {
        QMessageBox::about(this, "About ckptview",
            "<b>ckptview " CKPTVIEW_VERSION
            "</b><p>A browser for machine-learning checkpoints. It runs no code from the files that it "
            "opens.</p><p>MIT licence. Built with Qt " QT_VERSION_STR ".</p>");
    });
}

FileDocument* MainWindow::currentFile() const
{
    auto* file = qobject_cast<FileDocument*>(m_workspace->current());
    return file != nullptr && file->survey() ? file : nullptr;
}

void MainWindow::updateCommands()
{
    const auto* document = m_workspace->current();
    const auto* file = currentFile();
    const auto isMet = [&](Needs needs) {
        switch (needs) {
        case Needs::Tab: return document != nullptr;
        case Needs::ClosedTab: return m_workspace->canReopen();
        case Needs::Results: return document != nullptr && document->reporter() != nullptr;
        case Needs::File: return file != nullptr;
        case Needs::Graph: return file != nullptr && file->survey()->checkpoint->graphId != kNoValue;
        case Needs::Tensor: return file != nullptr && file->selectedTensor() != kNoTensor;
        case Needs::Chart: return chartInView() != nullptr;
        default: return true;
        }
    };
    for (const auto& [command, needs] : m_commands) {
        command->setEnabled(isMet(needs));
    }
    m_stack->setCurrentIndex(document == nullptr ? 0 : 1);
    if (m_keepsSession && !m_sessionTimer.isActive()) {
        m_sessionTimer.start();
    }
    setWindowTitle(document == nullptr ? "ckptview" : document->title() + " – ckptview");
}

void MainWindow::runCommand(const QString& name)
{
    const QMap<QString, QString> actions{{"compare", "Compare with"}, {"convert", "Convert"},
        {"export-csv", "Export CSV"}, {"export-all", "Export all tables as CSV"},
        {"export-html", "Save HTML report"}};
    updateCommands();
    if (name == "replace") {
        askToReplace();
    } else if (auto* action = findChild<QAction*>(actions.value(name, name))) {
        action->trigger();
    }
}

void MainWindow::showRecentFiles()
{
    const auto paths = m_preferences.recentFiles();
    m_welcome->setRecentFiles(paths);
    // The entry that was just chosen may still be running.
    for (auto* action : m_recentMenu->actions()) {
        action->deleteLater();
    }
    for (const auto& path : paths) {
        m_recentMenu->addAction(withoutMnemonics(path), this, [this, path] { m_workspace->open({path}); });
    }
    m_recentMenu->addSeparator();
    m_recentMenu->addAction("&Clear the list", this, [this] {
        m_preferences.clearRecentFiles();
        showRecentFiles();
    });
    m_recentMenu->setEnabled(!paths.isEmpty());
}

QWidget* MainWindow::exportableInView() const
{
    if (m_lastExportable && m_lastExportable->isVisible()) {
        return m_lastExportable;
    }
    QWidget* first = nullptr;
    for (auto* widget : m_workspace->current()->findChildren<QWidget*>()) {
        if (widget->isVisible() && dynamic_cast<CsvSource*>(widget) != nullptr
            && (first == nullptr || widget->property("primary").toBool())) {
            first = widget;
        }
    }
    return first;
}

Chart* MainWindow::chartInView() const
{
    auto charts =
        m_workspace->current() == nullptr ? QList<Chart*>() : m_workspace->current()->findChildren<Chart*>();
    charts.removeIf([](const Chart* chart) { return !chart->isVisible() || !chart->message().isEmpty(); });
    return charts.value(std::max<qsizetype>(charts.indexOf(qobject_cast<Chart*>(m_lastExportable)), 0));
}

QString MainWindow::recentFolder() const
{
    auto paths = m_preferences.recentFiles();
    paths.removeIf(isAddress);
    return fromPath(folderOf(toPath(paths.value(0))));
}

QStringList MainWindow::askForFiles(const QString& title)
{
    return QFileDialog::getOpenFileNames(this, title, recentFolder(), openFilters());
}

void MainWindow::askToOpenFolder(bool asRun)
{
    const auto folder =
        QFileDialog::getExistingDirectory(this, asRun ? "Follow a run" : "Open a folder", recentFolder());
    if (folder.isEmpty()) {
        return;
    }
    if (asRun) {
        m_workspace->openRun({folder});
    } else {
        m_workspace->open({folder});
    }
}

void MainWindow::askToCompare()
{
    const auto path = currentFile()->path();
    if (const auto others = askForFiles("Compare with"); !others.isEmpty()) {
        m_workspace->open(QStringList{path} + others);
    }
}

void MainWindow::askToReplace()
{
    const QPointer failed(m_workspace->current());
    const auto record = m_workspace->recordAt(m_workspace->currentIndex());
    // Of a pair, the side that opened stays.
    const auto side =
        record.kind == TabRecord::Kind::Compare ? record.paths.indexOf(failed->failedPath()) : -1;
    const auto replace = [this, failed, record, side](QStringList paths) {
        if (paths.value(0).isEmpty() || !failed) {
            return;
        }
        if (side >= 0 && paths.size() == 1) {
            paths.insert(1 - side, record.paths[1 - side]);
        }
        m_workspace->closeTab(m_workspace->indexOf(failed));
        m_workspace->open(paths);
    };
    const auto lost = record.paths.value(std::max<qsizetype>(side, 0));
    if (isAddress(lost)) {
        (new AddressDialog(this, "Open an address", lost, {"Open"}, [replace](int, const QString& path) {
            replace({path});
        }))->open();
        return;
    }
    auto near = QFileInfo(lost).path();
    // The top of a drive that is gone is its own parent.
    while (!QFileInfo(near).isDir() && near != QFileInfo(near).path()) {
        near = QFileInfo(near).path();
    }
    const bool isRun = record.kind == TabRecord::Kind::Run || record.kind == TabRecord::Kind::Runs;
    replace(isRun ? QStringList{QFileDialog::getExistingDirectory(this, "Open a folder", near)}
                  : QFileDialog::getOpenFileNames(this, "Open checkpoints", near, openFilters()));
}

void MainWindow::exportReportAsCsv()
{
    auto reporter = m_workspace->current()->reporter();
    // A save dialog, so that the user names a new folder and nothing in an old one is replaced unasked.
    const auto folder = QFileDialog::getSaveFileName(
        this, "Name a new folder for the tables", "ckptview-tables", "Folder of CSV files (*)", nullptr);
    if (!folder.isEmpty()) {
        saveInBackground(this, folder,
            [reporter = std::move(reporter)](const std::string& path) { saveCsvFolder(path, reporter()); });
    }
}

void MainWindow::saveHtmlReport()
{
    auto reporter = m_workspace->current()->reporter();
    if (const auto path = askWhereToSave(this, m_workspace->current()->title(), "HTML report", "html");
        !path.isEmpty()) {
        saveInBackground(this, path, [reporter = std::move(reporter)](const std::string& target) {
            writeFile(target, toHtml(reporter()));
        });
    }
}

void MainWindow::listLoaders(QMenu* menu)
{
    menu->clear();
    const auto survey = currentFile() != nullptr ? currentFile()->survey() : nullptr;
    for (const auto target : survey ? loaderTargetsFor(*survey) : std::vector<LoaderTarget>()) {
        menu->addAction("For " + qs(titleOf(target)), this, [this, target] {
            m_loaderJob.start(
                [survey = currentFile()->survey(), target] {
                    return (hasScheme(survey->checkpoint->path)
                                   ? "# This loads a local file: download it, and put its path in place of "
                                     "the address.\n"
                                   : "")
                        + loadingCode(*survey, target);
                },
                [](const std::string& code) { QApplication::clipboard()->setText(qs(code)); },
                [this](const Failure& failure) { showError(this, failure.message); });
        });
    }
    menu->setEnabled(!menu->isEmpty());
}

QString MainWindow::bundledFolder(const QString& name)
{
    QString folder;
    for (const auto* holder : {"/../share/ckptview/", "/../Resources/", "/../../resources/"}) {
        folder = QDir::cleanPath(QApplication::applicationDirPath() + holder + name);
        if (isFolder(toPath(folder))) {
            break;
        }
    }
    return folder;
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event)
{
    if (typedIn(*event->mimeData()).isEmpty()) {
        return;
    }
    // Never a move: the file manager would then delete its file.
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

void MainWindow::dropEvent(QDropEvent* event)
{
    event->setDropAction(Qt::CopyAction);
    event->accept();
    openTyped(typedIn(*event->mimeData()));
}

void MainWindow::closeEvent(QCloseEvent* /*event*/)
{
    m_preferences.setGeometry(saveGeometry());
    saveSession();
}

} // namespace ckptview::ui

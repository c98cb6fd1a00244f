#include "core/io/error.h"
#include "core/io/process.h"
#include "core/io/text.h"
#include "core/remote/locations.h"
#include "ui/addresses.h"
#include "ui/dialogs/ssh_question.h"
#include "ui/documents/document.h"
#include "ui/main_window.h"
#include "ui/screenshot.h"
#include "ui/single_instance.h"
#include "ui/workspace.h"

#include <QApplication>
#include <QCommandLineParser>
#include <QFileOpenEvent>
#include <QLoggingCategory>
#include <QTimer>

#include <cstdlib>

namespace {

using namespace ckptview;
using namespace ckptview::ui;

constexpr int kFailed = 2;

/// Finder hands files over as events, one for each, where other desktops pass arguments.
class OpenEvents final : public QObject {
public:
    explicit OpenEvents(Workspace& workspace)
        : m_workspace(workspace)
    {
        QApplication::instance()->installEventFilter(this);
    }

private:
    bool eventFilter(QObject* /*watched*/, QEvent* event) override
    {
        if (event->type() != QEvent::FileOpen) {
            return false;
        }
        if (m_paths.isEmpty()) {
            QTimer::singleShot(50, this, [this] { m_workspace.open(std::exchange(m_paths, {})); });
        }
        m_paths << static_cast<QFileOpenEvent*>(event)->file();
        return true;
    }

    Workspace& m_workspace;
    QStringList m_paths;
};

void describeArguments(QCommandLineParser& parser)
{
    parser.setApplicationDescription("Browse machine-learning checkpoints. Two files are compared; more, or "
                                     "a folder of them, are shown as a run, and several runs side by side.");
    parser.addHelpOption();
    parser.addVersionOption();
    parser.addPositionalArgument("FILE",
        "Checkpoints, shard indexes or folders, here or at an address: host:path, ssh://, https://, hf:// or "
        "s3://.",
        "[FILE...]");
    parser.addOptions({
        {"page",
            "Show this page: overview, tensors, training, contents, files, graph, compare, settings, run, "
            "runs or sizes.",
            "NAME"},
        {"select", "Select the tensor with this path or name.", "TENSOR"},
        {"inspect", "With --select, show its histogram, heatmap, norms, values, quantiles or changes.",
            "VIEW"},
        {"rules", "Group by the rules in this file.", "FILE"},
        {"screenshot", "Wait for the background work, save the window as a PNG and exit.", "OUT.png"},
        {"size", "The window's size, such as 1280x720.", "WxH"},
        {"theme", "Use light or dark colours, whatever the desktop's are.", "NAME"},
        {"no-scan", "Do not read a file's values until asked."},
        {"new-window", "Open a window of its own, even if one is running."},
    });
}

void applyOptions(const QCommandLineParser& parser, MainWindow& window)
{
    if (parser.isSet("theme")) {
        if (parser.value("theme") != "light" && parser.value("theme") != "dark") {
            throw Error("--theme is light or dark");
        }
        applyTheme(parser.value("theme") == "dark" ? Theme::Dark : Theme::Light);
    }
    if (parser.isSet("size")) {
        const QSize size(
            parser.value("size").section('x', 0, 0).toInt(), parser.value("size").section('x', 1).toInt());
        if (size.isEmpty() || size.width() > 16384 || size.height() > 16384) {
            throw Error("--size is a width and a height, such as 1280x720");
        }
        window.resize(size);
    }
    if (const QStringList views{"histogram", "heatmap", "norms", "values", "quantiles", "changes"};
        parser.isSet("inspect") && !views.contains(parser.value("inspect"))) {
        throw Error("--inspect is one of " + views.join(", ").toStdString());
    }
    if (parser.isSet("no-scan")) {
        window.workspace().setAutomaticScanBytes(0);
    }
    if (parser.isSet("rules")) {
        window.workspace().setSurveyOptions({.rules = loadRules(toPath(parser.value("rules")))});
    }
}

int takeScreenshot(const QCommandLineParser& parser, MainWindow& window, const ui::View& view)
{
    const auto path = parser.value("screenshot");
    if (!path.endsWith(".png", Qt::CaseInsensitive)) {
        throw Error("--screenshot takes the name of a .png file");
    }
    if (const auto missing = showView(window, view); !missing.isEmpty()) {
        throw Error(missing.toStdString());
    }
    saveScreenshot(window, path);
    QStringList failures;
    for (const auto* document : window.workspace().documents()) {
        if (!document->failure().isEmpty()) {
            failures << document->failure();
        }
    }
    if (!failures.isEmpty()) {
        throw Error(failures.front().toStdString());
    }
    return 0;
}

int run(const QCommandLineParser& parser)
{
    QStringList paths;
    // A running window needs the signatures too.
    QStringList whole;
    for (const auto& argument : parser.positionalArguments()) {
        paths << pathOfTyped(argument);
        whole << (!isAddress(paths.back()) ? paths.back()
                : isAddress(argument)      ? argument
                                           : fromPath(publicNameOf(toPath(argument))));
    }
    const bool isScreenshot = parser.isSet("screenshot");
    // Options are for this start alone, so with any of them it gets its own window.
    SingleInstance instance(parser.optionNames().isEmpty() ? SingleInstance::usualSocketPath() : "");
    if (instance.handOver(whole)) {
        return 0;
    }

    if (!isScreenshot) {
        passSshQuestionsTo(QApplication::applicationFilePath());
    }
    MainWindow window(!isScreenshot);
    applyOptions(parser, window);
    if (!isScreenshot && !parser.isSet("new-window")) {
        window.beginSession(paths.isEmpty());
    }
    window.workspace().open(paths);
    window.show();
    const ui::View view{parser.value("page").toLower(), parser.value("select"), parser.value("inspect")};
    if (isScreenshot) {
        return takeScreenshot(parser, window, view);
    }

    instance.listen();
    QObject::connect(&instance, &SingleInstance::pathsArrived, &window, [&window](const QStringList& more) {
        window.openTyped(more);
        window.setWindowState(window.windowState() & ~Qt::WindowMinimized);
        window.raise();
        window.activateWindow();
    });
    if (!view.page.isEmpty() || !view.tensor.isEmpty()) {
        QTimer::singleShot(0, &window, [&] { showView(window, view); });
    }
    OpenEvents openEvents(window.workspace());
    return QApplication::exec();
}

/// A server words some questions, so the question is kept from Qt, which takes options from the arguments.
int askForSsh(char** argv)
{
    int count = 1;
    const auto question = QString::fromLocal8Bit(argv[1]);
    const QApplication application(count, argv);
    QApplication::setDesktopFileName("ckptview");
    QApplication::setWindowIcon(QIcon(":/icons/ckptview.png"));
    applyTheme(Preferences(true).theme());
    return answerSshQuestion(question);
}

} // namespace

int main(int argc, char** argv)
{
    prepareProcess();
    if (argc == 2 && isStartedForSshQuestion()) {
        return askForSsh(argv);
    }

    const auto isGiven = [&](std::string_view flag) {
        return std::any_of(
            argv, argv + argc, [&](std::string_view argument) { return argument.starts_with(flag); });
    };
    if (!hasDisplay()) {
        if (!isGiven("--screenshot") && !isGiven("-h") && !isGiven("--help") && !isGiven("--version")) {
            std::fputs(
                "ckptview: there is no display; ckptview-cli gives the same figures as text\n", stderr);
            return kFailed;
        }
        qputenv("QT_QPA_PLATFORM", "offscreen");
    }
    const QApplication application(argc, argv);
    QApplication::setApplicationName("ckptview");
    QApplication::setApplicationVersion(CKPTVIEW_VERSION);
    QApplication::setDesktopFileName("ckptview");
    int status = kFailed;
    try {
        QCommandLineParser parser;
        describeArguments(parser);
        if (!parser.parse(QApplication::arguments())) {
            throw Error(parser.errorText().toStdString());
        }
        if (parser.isSet("help") || parser.isSet("help-all")) {
            parser.showHelp();
        }
        if (parser.isSet("version")) {
            parser.showVersion();
        }
        status = run(parser);
    } catch (const std::exception& error) {
        std::fprintf(stderr, "ckptview: %s\n", printable(error.what()).c_str());
    }
    // All work is cancelled by now, but a read from a disk that has hung never returns to learn of it.
    if (!waitForJobThreads(10'000)) {
        std::_Exit(status);
    }
    return status;
}

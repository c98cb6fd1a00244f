#include "tests/ui/driver.h"
#include "ui/documents/file_document.h"
#include "ui/look.h"
#include "ui/places/sidebar.h"

#include <QApplication>
#include <QDir>
#include <QLineEdit>
#include <QListWidget>
#include <QMenu>
#include <QPushButton>
#include <QSettings>
#include <QTabBar>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestHabits : public QObject {
    Q_OBJECT

    static QString epoch(int number, const QString& run = "healthy")
    {
        return Driver::sample(QString("%1/epoch_%2.pth").arg(run).arg(number));
    }

    static QString settingsPath()
    {
        return qEnvironmentVariable("XDG_CONFIG_HOME") + "/ckptview/ckptview.ini";
    }

    static QString titles(const Workspace& workspace)
    {
        QStringList texts;
        for (int index = 0; index < workspace.count(); ++index) {
            texts << workspace.tabText(index).replace('\t', ' ');
        }
        return texts.join(" | ");
    }

    static void press(Driver& driver, const QString& text)
    {
        const auto buttons = driver.window.workspace().current()->findChildren<QPushButton*>();
        const auto found = std::ranges::find_if(
            buttons, [&](auto* each) { return each->isVisible() && each->text() == text; });
        QVERIFY2(found != buttons.end(), qPrintable(text));
        (*found)->click();
        driver.settle();
    }

    /// Enter follows at once, before the search has answered.
    static void goTo(Driver& driver, const QString& words)
    {
        driver.trigger("Go to");
        auto* box = driver.window.findChild<QLineEdit*>("paletteWords");
        QTest::keyClicks(box, words);
        QTest::keyClick(box, Qt::Key_Return);
        driver.settle();
    }

private Q_SLOTS:
    void cleanup() { QFile::remove(settingsPath()); }

    void tabsOfOneNameAreToldApart()
    {
        QList<TabRecord> tabs;
        for (const QString path :
            {"/a/one/checkpoints/last.pt", "/a/two/checkpoints/last.pt", "/x/s/step_5/model.pt",
                "/y/s/step_5/model.pt", "/hub/models--org--tiny/snapshots/0fa1/weights.bin"}) {
            tabs.append({TabRecord::Kind::File, {path}, path.section('/', -1)});
        }
        tabs << QList<TabRecord>(2, {TabRecord::Kind::Compare, {"/r/1.pt", "/r/2.pt"}, "1.pt → 2.pt"});
        QCOMPARE(placesOfTabs(tabs).join('|'), "one|two|x/step_5|y/step_5|tiny|r|r (2)");
    }

    void tabsKeepTheirWidthAndCloseByMouseAndMenu()
    {
        Driver driver;
        auto& workspace = driver.window.workspace();
        driver.window.resize(700, 500);
        driver.open({epoch(1)});
        const int alone = workspace.tabBar()->tabRect(0).width();
        for (const int number : {2, 3, 4, 5}) {
            driver.open({epoch(number)});
        }
        QCOMPARE(workspace.tabBar()->tabRect(0).width(), alone);
        QTest::mouseClick(workspace.tabBar(), Qt::MiddleButton, {}, workspace.tabBar()->tabRect(4).center());
        QCOMPARE(workspace.count(), 4);
        Q_EMIT workspace.menuRequested(1, {});
        auto* menu = workspace.findChild<QMenu*>("tabMenu");
        const auto actions = menu->actions();
        (*std::ranges::find(actions, QString("Close those to the &right"), &QAction::text))->trigger();
        menu->close();
        driver.trigger("Reopen a closed tab");
        QCOMPARE(titles(workspace), "epoch_1.pth healthy | epoch_2.pth healthy | epoch_3.pth healthy");
    }

    void thePaletteGoesAnywhere()
    {
        Driver driver;
        auto& workspace = driver.window.workspace();
        driver.window.findChild<Sidebar*>()->addPlace(QDir::cleanPath(Driver::sample()), false);
        driver.open({driver.write("net.safetensors", {{"layers.10.weight", {1}}, {"layers.1.weight", {1}}})});
        goTo(driver, "diverged");
        QCOMPARE(workspace.recordAt(1).kind, TabRecord::Kind::Run);
        goTo(driver, "healthy epoch_1");
        QCOMPARE(workspace.recordAt(workspace.currentIndex()).paths, QStringList{epoch(1)});
        goTo(driver, "layers 1");
        const auto* file = workspace.files().front();
        QCOMPARE(workspace.current(), file);
        QCOMPARE(file->survey()->checkpoint->tensors.at(file->selectedTensor()).path, "layers.1.weight");
        goTo(driver, "close tab");
        QCOMPARE(titles(workspace), "diverged sample | epoch_1.pth healthy");
        goTo(driver, "no such thing");
        QCOMPARE(driver.window.findChild<QListWidget*>("paletteList")->item(0)->text(), "Nothing matches.");
    }

    void aSessionComesBackAndLoadsOnlyWhatIsShown()
    {
        const Driver scratch;
        const auto fleeting = scratch.write("gone.safetensors", {{"w", {1}}});
        {
            MainWindow first(true);
            first.beginSession(true);
            first.show();
            for (const auto& path :
                {fleeting, QDir::cleanPath(Driver::sample()), QString("/no/such.pt"), epoch(2)}) {
                first.workspace().open({path});
                waitUntilIdle();
            }
            first.workspace().showPage("training");
            first.close();
        }
        QCOMPARE(Preferences(true).recentFiles(),
            (QStringList{epoch(2), QDir::cleanPath(Driver::sample()), fleeting}));
        QFile::remove(fleeting);

        MainWindow second(true);
        second.beginSession(true);
        auto& workspace = second.workspace();
        QVERIFY(titles(workspace).endsWith("2 runs sample | such.pt no | epoch_2.pth healthy"));
        QCOMPARE(second.findChild<Sidebar*>()->localPlaces(), QStringList{QDir::cleanPath(Driver::sample())});
        waitUntilIdle();
        QCOMPARE(workspace.files().size(), 1U);
        QCOMPARE(workspace.current()->pageName(), "training");
        workspace.setCurrentIndex(0);
        waitUntilIdle();
        QVERIFY(workspace.current()->failure().contains("gone.safetensors"));
        QCOMPARE(workspace.count(), 4);

        MainWindow withAFile(true);
        withAFile.beginSession(false);
        QCOMPARE(withAFile.workspace().count(), 0);
        withAFile.workspace().reopen();
        QCOMPARE(titles(withAFile.workspace()), "epoch_2.pth healthy");
    }

    void aDamagedSessionKeepsWhatIsWholeAndALaterOneIsLeftAlone()
    {
        const auto session = Session::fromJson(
            R"({"version": 1, "current": 9, "tabs": [{"kind": "compare", "paths": ["/a"]}, 7,
            {"kind": "file", "paths": ["/b"]}, {"kind": "host", "paths": ["/c"]}, {"kind": "run", "paths": []}]})");
        QCOMPARE(session->tabs.size(), 1);
        QCOMPARE(session->current, 0);
        QVERIFY(Session::fromJson("{{")->tabs.isEmpty());

        const QString later = R"({"version": 2})";
        QSettings(settingsPath(), QSettings::IniFormat).setValue("session", later);
        Preferences(true).setSession(*session);
        QCOMPARE(QSettings(settingsPath(), QSettings::IniFormat).value("session").toString(), later);
    }

    void releasedSettingsOutliveASession()
    {
        const auto released = qs(test::fixture("released/1.0.0/ckptview.ini"));
        QVERIFY(QDir().mkpath(QFileInfo(settingsPath()).path()) && QFile::copy(released, settingsPath()));
        {
            MainWindow window(true);
            window.beginSession(true);
            window.show();
            window.close();
        }
        applyTheme(Theme::Light);
        const QSettings before(released, QSettings::IniFormat);
        const QSettings after(settingsPath(), QSettings::IniFormat);
        QVERIFY(after.contains("session"));
        // With the same version, the released program still reads the file too.
        QCOMPARE(after.value("version").toInt(), before.value("version").toInt());
        for (const auto* key : {"recent", "theme"}) {
            QCOMPARE(after.value(key).toStringList(), before.value(key).toStringList());
        }
    }

    void theFirstWindowFitsASmallScreen()
    {
        QCOMPARE(firstSizeOn({2560, 1400}), QSize(1440, 900));
        const auto size = firstSizeOn({960, 516});
        Driver driver;
        driver.window.resize(size);
        driver.open({epoch(1), epoch(2)});
        QVERIFY(driver.window.width() < 960 && driver.window.height() < 490);
    }

    void anErrorPageOffersTheNextStep()
    {
        Driver driver;
        auto& workspace = driver.window.workspace();
        workspace.openFile(Driver::sample("healthy"));
        driver.settle();
        press(driver, "Open as a run");
        QCOMPARE(titles(workspace), "healthy sample");
        QVERIFY(workspace.current()->reporter() != nullptr);

        driver.open({driver.pathOf("late.safetensors")});
        QVERIFY(driver.labels().contains("It is not there"));
        driver.write("late.safetensors", {{"w", {1}}});
        press(driver, "Try again");
        QVERIFY(workspace.current()->reporter() != nullptr);

        driver.open({CKPTVIEW_SOURCE_DIR "/LICENSE"});
        press(driver, "Close the tab");
        QCOMPARE(workspace.count(), 2);
    }
};

CKPTVIEW_TEST(TestHabits)
#include "tst_habits.moc"

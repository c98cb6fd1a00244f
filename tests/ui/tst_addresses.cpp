#include "core/remote/config_hosts.h"
#include "core/remote/hosts.h"
#include "tests/ui/driver.h"
#include "ui/addresses.h"
#include "ui/charts/plane_view.h"
#include "ui/dialogs/ssh_question.h"
#include "ui/documents/run_document.h"
#include "ui/look.h"
#include "ui/places/place_tree.h"
#include "ui/places/sidebar.h"

#include <QApplication>
#include <QClipboard>
#include <QDir>
#include <QElapsedTimer>
#include <QJsonDocument>
#include <QLineEdit>
#include <QProcess>
#include <QPushButton>
#include <QStandardPaths>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestAddresses : public QObject {
    Q_OBJECT

    /// Its folder is the server's.
    Driver m_files;
    QProcess m_server;
    QString m_web;

    QJsonObject serve(const QByteArray& mood)
    {
        m_server.write(mood + '\n');
        while (!m_server.canReadLine() && m_server.waitForReadyRead()) { }
        return QJsonDocument::fromJson(m_server.readLine()).object();
    }

    void put(const QString& name, const QByteArray& text) const
    {
        QDir().mkpath(QFileInfo(m_files.pathOf(name)).path());
        QFile file(m_files.pathOf(name));
        QVERIFY(file.open(QIODevice::WriteOnly));
        file.write(text);
    }

    static QString settingsFile()
    {
        return qEnvironmentVariable("XDG_CONFIG_HOME") + "/ckptview/ckptview.ini";
    }

    static void click(const QWidget& window, const QString& text)
    {
        const auto buttons = window.findChildren<QPushButton*>();
        const auto found = std::ranges::find_if(
            buttons, [&](auto* each) { return each->isVisible() && each->text().remove('&') == text; });
        QVERIFY2(found != buttons.end(), qPrintable(text));
        (*found)->click();
        waitUntilIdle();
    }

private Q_SLOTS:
    void initTestCase()
    {
        if (QStandardPaths::findExecutable("python3").isEmpty()) {
            QSKIP("The server needs Python.");
        }
        for (const QString folder : {"v1", "v2", "run"}) {
            put(folder + "/README.md", "Weights");
        }
        // 17.2 MB, which is worth asking about.
        m_files.write("large.safetensors",
            {{"small", {2, 2}, {1, 2, NAN, 4}}, {"zeros", {4'300'000}, {}}, {"z", {256, 256}, {}}});
        m_files.write("run/step_1.safetensors", {{"w", {2}, {3, 4}}, {"zeros", {2'100'000}, {}}});
        m_files.write("run/step_2.safetensors", {{"w", {2}, {3, NAN}}, {"zeros", {2'100'000}, {}}});
        for (const QString revision : {"v1", "v2"}) {
            m_files.write(revision + "/model.safetensors", {{"zeros", {4'300'000}, {}}});
        }
        m_files.window.hide();
        m_server.start("python3", {"-B", CKPTVIEW_SOURCE_DIR "/tests/ui/serve.py", m_files.pathOf("")});
        const auto environment = serve("well")["environment"].toObject();
        QVERIFY(!environment.isEmpty());
        for (const auto& name : environment.keys()) {
            qputenv(qPrintable(name), environment[name].toString().toUtf8());
        }
        qputenv("AWS_ENDPOINT_URL_S3", qgetenv("AWS_ENDPOINT_URL"));
        qputenv("no_proxy", "*");
        qputenv("HOME", m_files.pathOf("home").toUtf8());
        m_web = environment["HF_ENDPOINT"].toString() + "/files/";
    }

    void init()
    {
        // This shortens the pauses between tries too.
        qputenv("CKPTVIEW_TIMEOUT", "3");
        serve("well");
    }

    void cleanup() { QFile::remove(settingsFile()); }

    void cleanupTestCase()
    {
        m_server.closeWriteChannel();
        m_server.waitForFinished();
    }

    void valuesWaitForAClickAndAnOutageIsNoFinding()
    {
        Driver driver;
        const int before = serve("well")["bytes"].toInt();
        driver.open({m_web + "large.safetensors"});
        QVERIFY(driver.labels().contains("Values not checked.") && !driver.labels().contains("No findings"));
        QVERIFY(serve("down")["bytes"].toInt() - before < 200'000);

        click(driver.window, "Fetch 17.5 MB");
        QVERIFY2(driver.labels().contains("large.safetensors: the connection to 127.0.0.1"),
            qPrintable(driver.labels()));
        driver.window.workspace().current()->select("z");
        driver.settle();
        QVERIFY(driver.find<PlaneView>()->reduced() == nullptr);
        click(driver.window, "Reconnect");
        QVERIFY(driver.labels().contains("Not connected."));

        serve("well");
        click(driver.window, "Reconnect");
        QVERIFY(
            driver.labels().contains("All values checked") && !driver.labels().contains("Not connected."));
        QVERIFY(driver.find<PlaneView>()->reduced() != nullptr);
        QCOMPARE(driver.window.workspace().current()->status(), Mark::Error);
    }

    void aRunInABucketIsMeasuredOnRequest()
    {
        Driver driver;
        driver.open({"s3://bucket/run"});
        QVERIFY(!driver.window.workspace().current()->status());
        click(driver.window, "Fetch 16.8 MB");
        QVERIFY2(
            driver.labels().contains("First trouble at step_2.safetensors"), qPrintable(driver.labels()));
    }

    void equalFilesOfTwoRevisionsAreNotFetched()
    {
        Driver driver;
        const int before = serve("well")["bytes"].toInt();
        driver.window.workspace().compare("hf://owner/name@v1", "hf://owner/name@v2");
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("tensors"), "status"), QStringList{"identical"});
        QVERIFY(driver.labels().contains("not checked for NaN"));
        QVERIFY(serve("well")["bytes"].toInt() - before < 300'000);

        driver.window.workspace().compare("hf://owner/name@v1", m_files.pathOf("v2/model.safetensors"));
        driver.settle();
        QVERIFY(driver.labels().contains("Not all compared yet."));
        click(driver.window, "Fetch 17.2 MB");
        QVERIFY(driver.labels().contains("none holds NaN"));
    }

    void aSilentServerHoldsNothingUp()
    {
        qputenv("CKPTVIEW_TIMEOUT", "100");
        Driver driver;
        QElapsedTimer clock;
        clock.start();
        for (const auto* button : {"Cancel", ""}) {
            const int before = serve("silent")["requests"].toInt();
            driver.window.workspace().open({m_web + "silent.pt" + button});
            QTRY_VERIFY(serve("silent")["requests"].toInt() > before);
            *button != 0 ? click(driver.window, button) : driver.trigger("Close tab");
        }
        QVERIFY(driver.labels().contains("Opening was cancelled."));
        QVERIFY(clock.elapsed() < 50'000);
    }

    void noSecretIsKeptAndARestartContactsNothing()
    {
        {
            MainWindow window(true);
            window.beginSession(true);
            window.findChild<Sidebar*>()->addPlace("s3://bucket/run", true);
            QApplication::clipboard()->setText(
                QString(m_web).replace("//", "//me:sesame@") + "v1/model.safetensors?Signature=sesame\n");
            window.findChild<QAction*>("Open the copied address")->trigger();
            waitUntilIdle();
            QVERIFY(window.workspace().current()->surveyShown());
            window.close();
        }
        const auto stored = qs(test::contentsOf(toPath(settingsFile())));
        QVERIFY(stored.contains(m_web + "v1/model.safetensors") && !stored.contains("sesame"));

        const int before = serve("well")["requests"].toInt();
        MainWindow window(true);
        window.beginSession(true);
        window.show();
        window.findChild<QAction*>("Go to")->trigger();
        waitUntilIdle();
        QCOMPARE(serve("well")["requests"].toInt(), before);
        click(window, "Connect");
        QVERIFY(window.workspace().current()->surveyShown());
        auto* place = window.findChild<PlaceTree*>("places")->topLevelItem(0);
        place->setExpanded(true);
        waitUntilIdle();
        QCOMPARE(place->child(1)->text(0), "step_2.safetensors");
    }

    void anAddressThatWouldShowASecretIsRefused()
    {
        for (const auto* typed : {"s3://KEY:ses/ame@bucket/a", "hf://me:sesame@owner/name",
                 "https://me:ses/ame@example.invalid/a", "gs://bucket/a?sesame"}) {
            const auto message = test::errorOf([&] { pathOfTyped(typed); });
            QVERIFY2(!message.isEmpty() && !message.contains("sesame") && !message.contains("ses/"), typed);
        }
    }

    void hostsComeFromTheConfigAndItsIncludes()
    {
        put("home/.ssh/config",
            "Include conf.d/*.conf ~/more\nHost login gpu-* !gpu-0 \"quoted\" # not\n  HostName x\nhost=b "
            "-oX\r\nInclude config\n");
        put("home/.ssh/conf.d/2.conf", "Host second login\nMatch host other\n");
        put("home/.ssh/conf.d/1.conf", "\tHOST = first\n#Host gone");
        put("home/more", "Host third");
        QCOMPARE(hostsOfSshConfig(toPath(m_files.pathOf("home/.ssh"))),
            (std::vector<std::string>{"first", "second", "login", "third", "quoted", "b"}));
        const MainWindow window(true);
        const auto* tree = window.findChild<PlaceTree*>("places");
        QCOMPARE(tree->topLevelItemCount(), 6);
        QVERIFY(jobsAreIdle() && !tree->topLevelItem(0)->isExpanded());
    }

    void aRunOverSshGoesOnAfterReconnecting()
    {
        // In ssh's place, a shell runs the remote command here.
        put("ssh", "for last; do :; done\nexec sh -c \"$last\"\n");
        qputenv("CKPTVIEW_SSH", "sh " + m_files.pathOf("ssh").toUtf8());
        qputenv("CKPTVIEW_REMOTE_COMMAND", "false");
        qputenv("CKPTVIEW_TIMEOUT", "100");
        Driver driver;
        driver.window.openTyped({"node.invalid:" + m_files.pathOf("run")});
        driver.settle();
        click(driver.window, "Remote command…");
        driver.window.findChild<QLineEdit*>("remoteCommand")
            ->setText("'" + QApplication::applicationDirPath() + "/ckptview-cli'");
        click(driver.window, "Save");
        click(driver.window, "Reconnect");
        QVERIFY2(
            driver.labels().contains("First trouble at step_2.safetensors"), qPrintable(driver.labels()));

        disconnectHost("node.invalid");
        QTRY_VERIFY(driver.labels().contains("Not connected."));
        QVERIFY(driver.labels().contains("First trouble at") && !isConnected("node.invalid"));
        m_files.write("run/step_3.safetensors", {{"w", {2}, {3, 5}}});
        click(driver.window, "Reconnect");
        const auto run = qobject_cast<RunDocument*>(driver.window.workspace().current())->runs().front();
        QVERIFY(run->points.size() == 3 && run->isMeasured());
        disconnectHost("node.invalid");
    }

    void sshsQuestionsAreAnsweredAsItExpects()
    {
        SshQuestion secret("<b>Code</b> for me:", "");
        QTest::keyClicks(secret.findChild<QLineEdit*>(), "123 456");
        QCOMPARE(secret.answer(), "123 456");
        QCOMPARE(secret.findChild<QLineEdit*>()->echoMode(), QLineEdit::Password);

        SshQuestion key("Are you sure you want to continue connecting (yes/no/[fingerprint])? ", "");
        key.show();
        QTest::keyClick(&key, Qt::Key_Return);
        QVERIFY(key.isHidden() && key.result() == QDialog::Rejected);
        QCOMPARE(key.answer(), "yes");
    }
};

CKPTVIEW_TEST(TestAddresses)
#include "tst_addresses.moc"

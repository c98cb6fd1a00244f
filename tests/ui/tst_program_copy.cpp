#include "core/io/cancel.h"
#include "core/io/error.h"
#include "core/remote/frames.h"
#include "core/remote/hosts.h"
#include "core/remote/program_copy.h"
#include "tests/ui/driver.h"
#include "ui/dialogs/copy_program_dialog.h"
#include "ui/documents/document.h"
#include "ui/look.h"

#include <QApplication>
#include <QDirIterator>
#include <QFileDialog>
#include <QJsonDocument>
#include <QJsonObject>
#include <QLineEdit>
#include <QProcess>
#include <QPushButton>
#include <QStandardPaths>

#include <stop_token>
#include <string>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

/// Through a real ssh and sshd. Scripts on the host's PATH stand for its faults.
class TestProgramCopy : public QObject {
    Q_OBJECT

    QTemporaryDir m_home;
    QProcess m_sshd;
    QString m_machine;

    QJsonObject askSshd()
    {
        m_sshd.write("\n");
        while (!m_sshd.canReadLine() && m_sshd.waitForReadyRead()) { }
        return QJsonDocument::fromJson(m_sshd.readLine()).object();
    }

    QString put(const QString& name, const QByteArray& bytes) const
    {
        QDir().mkpath(QFileInfo(m_home.filePath(name)).path());
        QFile file(m_home.filePath(name));
        if (file.open(QIODevice::WriteOnly)) {
            file.write(bytes);
            file.setPermissions(file.permissions() | QFile::ExeOwner);
        }
        return file.fileName();
    }

    QStringList cachedFiles() const
    {
        QStringList files;
        for (QDirIterator each(m_home.filePath(".cache"), QDir::Files, QDirIterator::Subdirectories);
            each.hasNext();) {
            files << each.next();
        }
        return files;
    }

    QString destination() const
    {
        return m_home.filePath(".cache/ckptview/hosts/" CKPTVIEW_VERSION "/ckptview-cli-" + m_machine);
    }

    /// The start of an ELF file for the host's processor, or for the other.
    QByteArray elfHeader(bool fits) const
    {
        return QByteArray("\177ELF\2\1").leftJustified(18, 0)
            + ((m_machine == "x86_64") == fits ? '\x3e' : '\xb7') + '\0';
    }

    static std::string scriptThatSays(const std::string& words)
    {
        return "#!/bin/sh\necho '" + words + "'\n";
    }

    static void press(const QWidget& holder, const QString& start)
    {
        const auto buttons = holder.findChildren<QPushButton*>();
        const auto found = std::ranges::find_if(buttons,
            [&](auto* each) { return each->isVisible() && each->text().remove('&').startsWith(start); });
        QVERIFY2(found != buttons.end(), qPrintable(start));
        (*found)->click();
        waitUntilIdle();
    }

    static void chooseFile(const QDialog& dialog, const QString& path)
    {
        press(dialog, "Choose a file");
        auto* chooser = dialog.findChildren<QFileDialog*>().back();
        chooser->findChild<QLineEdit*>("fileNameEdit")->setText(path);
        QMetaObject::invokeMethod(chooser, "accept");
        waitUntilIdle();
    }

private Q_SLOTS:
    void initTestCase()
    {
        m_machine = QSysInfo::currentCpuArchitecture().replace("arm64", "aarch64");
        if (QStandardPaths::findExecutable("python3").isEmpty() || QSysInfo::kernelType() != "linux"
            || (m_machine != "x86_64" && m_machine != "aarch64")) {
            QSKIP("The host needs Python, and a system for which there is a download.");
        }
        m_sshd.start("python3", {"-B", CKPTVIEW_SOURCE_DIR "/tests/ui/serve_ssh.py", m_home.path()});
        const auto ssh = askSshd()["CKPTVIEW_SSH"].toString();
        QVERIFY2(!ssh.isEmpty(), m_sshd.readAllStandardError());
        qputenv("CKPTVIEW_SSH", ssh.toUtf8());

        qunsetenv("CKPTVIEW_REMOTE_COMMAND");
    }

    void init() { qputenv("CKPTVIEW_TIMEOUT", "100"); }

    void cleanup()
    {
        disconnectHost("node");
        for (const auto* folder : {"bin", ".cache"}) {
            QDir(m_home.filePath(folder)).removeRecursively();
        }
    }

    void cleanupTestCase()
    {
        m_sshd.closeWriteChannel();
        m_sshd.waitForFinished();
    }

    void aHostWithAnOldProgramGetsAChosenFileAfterAsking()
    {
        put("bin/ckptview-cli", "#!/bin/sh\necho ckptview-serve 0 0.9\nexec cat\n");
        const int before = askSshd()["logins"].toInt();
        Driver driver;
        driver.open({"ssh://node" + Driver::sample("healthy/epoch_1.pth")});
        QVERIFY2(driver.labels().contains("0.9 speaks version 0"), qPrintable(driver.labels()));
        press(driver.window, "Copy it to the host");
        QVERIFY2(driver.labels().contains("pip install"), qPrintable(driver.labels()));

        const auto* dialog = driver.window.findChild<CopyProgramDialog*>();
        for (const auto& [bytes, cause] : {std::pair(QByteArray("PK\3\4"), "no program for Linux"),
                 {elfHeader(false), "and the host is"}, {elfHeader(true), "is not ckptview-cli"}}) {
            chooseFile(*dialog, put("download", bytes));
            QVERIFY2(driver.labels().contains(cause), qPrintable(driver.labels()));
        }
        const auto program = QApplication::applicationDirPath() + "/ckptview-cli";
        chooseFile(*dialog, program);
        QVERIFY2(driver.labels().contains("node:" + destination()), qPrintable(driver.labels()));
        QVERIFY(!QFileInfo::exists(m_home.filePath(".cache")));

        press(*dialog, "Copy ");
        QCOMPARE(cachedFiles(), QStringList{destination()});
        QCOMPARE(QProcess::execute("cmp", {destination(), program}), 0);
        QVERIFY2(driver.window.workspace().current()->surveyShown(), qPrintable(driver.labels()));
        // The one that failed, the copy's, and the one that serves.
        QCOMPARE(askSshd()["logins"].toInt() - before, 3);
    }

    void decliningTheBundledProgramWritesNothing()
    {
        put("bundle/ckptview-cli-linux-" + m_machine,
            (elfHeader(true) + "ckptview-serve ").leftJustified(2'500'000, 0));
        const QPointer dialog(new CopyProgramDialog(nullptr, "node", m_home.filePath("bundle")));
        dialog->show();
        waitUntilIdle();
        QCOMPARE(dialog->findChildren<QPushButton*>().front()->text(), "&Copy 2.50 MB");
        QTest::keyClick(dialog, Qt::Key_Return);
        QTRY_VERIFY(!dialog);
        QVERIFY(!QFileInfo::exists(m_home.filePath(".cache")));
    }

    void aFaultIsNamedAndLeavesNothing_data()
    {
        QTest::addColumn<QString>("tool");
        QTest::addColumn<QString>("script");
        QTest::addColumn<QString>("says");
        QTest::addColumn<QString>("cause");
        const auto well = qs(greeting());
        QTest::newRow("no Linux") << "uname" << "echo Darwin arm64" << well << "the host runs Darwin arm64";
        QTest::newRow("another processor")
            << "uname" << "echo Linux ppc64le" << well << "the host runs Linux ppc64le";
        QTest::newRow("no shell") << "sh" << "exit 1" << well << "no POSIX shell";
        QTest::newRow("full disk") << "head" << "exec /usr/bin/head \"$@\" >/dev/full" << well
                                   << "there is no room in";
        QTest::newRow("short") << "head" << "/usr/bin/head -c 9" << well << "cannot be written";
        QTest::newRow("noexec") << "chmod" << ":" << well << "noexec";
        QTest::newRow("another program") << "none" << "" << "Hello" << "does not run there";
        QTest::newRow("another version") << "none" << "" << "ckptview-serve 1 0.9" << "is ckptview-cli 0.9";
    }

    void aFaultIsNamedAndLeavesNothing()
    {
        QFETCH(QString, tool);
        QFETCH(QString, script);
        QFETCH(QString, says);
        QFETCH(QString, cause);
        put("bin/" + tool, "#!/bin/sh\n" + script.toUtf8() + "\n");
        const auto message = test::errorOf([&] {
            ProgramCopy copy("node");
            copy.system();
            copy.send(scriptThatSays(says.toStdString()), {});
        });
        QVERIFY2(message.startsWith("ssh://node: ") && message.contains(cause), qPrintable(message));
        QTRY_COMPARE(cachedFiles(), QStringList());
    }

    void aHostThatFallsSilentIsGivenUp()
    {
        put("bin/sleep", "#!/bin/sh\nexit 1\n");
        put("bin/head", "#!/bin/sh\nexec cat >/dev/null\n");
        ProgramCopy copy("node");
        copy.system();
        qputenv("CKPTVIEW_TIMEOUT", "0.01");
        QVERIFY(test::errorOf([&] { copy.send("program", {}); }).contains("the host has not answered"));
        QTRY_COMPARE(cachedFiles(), QStringList());
    }

    void cancellingKeepsTheEarlierCopy()
    {
        put(QDir(m_home.path()).relativeFilePath(destination()), "earlier");
        // The bytes stop coming after the first thousand.
        put("bin/head", "#!/bin/sh\n/usr/bin/head -c 1000\nexec cat >/dev/null\n");
        std::stop_source stop;
        const CancelScope scope(stop.get_token());
        const auto copyUntilCancelled = [&] {
            ProgramCopy copy("node");
            copy.system();
            copy.send(std::string(5000, 'x'), [&](std::uint64_t arrived) {
                if (arrived == 1000) {
                    stop.request_stop();
                }
            });
        };
        QVERIFY_THROWS_EXCEPTION(Cancelled, copyUntilCancelled());
        QTRY_COMPARE(cachedFiles(), QStringList{destination()});
        QCOMPARE(QFileInfo(destination()).size(), 7);
    }
};

CKPTVIEW_TEST(TestProgramCopy)
#include "tst_program_copy.moc"

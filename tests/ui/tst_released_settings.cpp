#include "tests/support/test_support.h"
#include "ui/preferences.h"

#include <QDir>
#include <QScopeGuard>

using namespace ckptview;

class TestReleasedSettings : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void openWholeAndSurviveAChange()
    {
        const auto released = QString::fromStdString(test::fixture("released/1.0.0/ckptview.ini"));
        const auto path = qEnvironmentVariable("XDG_CONFIG_HOME") + "/ckptview/ckptview.ini";
        QVERIFY(QDir().mkpath(QFileInfo(path).path()));
        QFile::remove(path);
        QVERIFY(QFile::copy(released, path));
        const auto cleanUp = qScopeGuard([&] { QFile::remove(path); });
        const auto geometry = QSettings(released, QSettings::IniFormat).value("geometry").toByteArray();
        QVERIFY(!geometry.isEmpty());

        ui::Preferences(true).addRecentFile("/new");

        const ui::Preferences preferences(true);
        QCOMPARE(preferences.recentFiles(),
            (QStringList{"/new", "/tmp/released-run/last.pt", "/tmp/released-run/warm.pt"}));
        QCOMPARE(preferences.theme(), ui::Theme::Dark);
        QCOMPARE(preferences.geometry(), geometry);
    }
};

CKPTVIEW_TEST(TestReleasedSettings)
#include "tst_released_settings.moc"

#include "tests/ui/driver.h"
#include "ui/charts/curve_board.h"
#include "ui/charts/curve_view.h"
#include "ui/charts/heat_view.h"
#include "ui/documents/run_document.h"
#include "ui/look.h"
#include "ui/places/place_tree.h"
#include "ui/places/sidebar.h"

#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QScrollBar>

#include <string>
#include <vector>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestRunsWindow : public QObject {
    Q_OBJECT

    static QString sweep(const std::string& name = {})
    {
        return qs(test::fixture(name.empty() ? "runs/sweep" : "runs/sweep/" + name));
    }

private Q_SLOTS:
    void twoRunFoldersLeadToThePairAtWhichTheyPart()
    {
        Driver driver;
        driver.open({sweep("healthy"), sweep("optimizer_reset")});
        QCOMPARE(driver.find<CurveView>()->chart().series.size(), 2U);
        const auto parting = driver.find<QLabel>("parting")->text();
        QVERIFY2(parting.contains("30") && parting.contains("45"), qPrintable(parting));
        QTest::mouseClick(driver.find<QPushButton>("compareParting"), Qt::LeftButton);
        driver.settle();
        // A is the run with the lower validation loss.
        QCOMPARE(driver.window.workspace().current()->title(), "optimizer_reset → healthy");
        QCOMPARE(driver.window.workspace().records().back().paths.filter("epoch_3.pt").size(), 2);
    }

    void whereTheyPartFollowsTheRunsThatComeAndGo()
    {
        Driver driver;
        const QStringList pair{sweep("optimizer_reset"), sweep("slow")};
        driver.open(pair);
        const auto parting = driver.find<QLabel>("parting")->text();
        auto* runs = qobject_cast<RunDocument*>(driver.window.workspace().current());
        runs->setPaths(QStringList{sweep("healthy")} + pair);
        driver.settle();
        QCOMPARE(driver.find<QLabel>("parting")->text(), parting);
        QCOMPARE(driver.find<HeatView>()->message(), "");

        runs->setPaths({pair.front()});
        driver.settle();
        QCOMPARE(driver.find<QLabel>("parting")->text(), "");
        QVERIFY(driver.find<QPushButton>("compareParting")->isHidden());
        runs->setPaths(pair);
        driver.settle();
        QCOMPARE(driver.find<HeatView>()->message(), "");
        QCOMPARE(driver.find<QLabel>("parting")->text(), parting);
    }

    void aSweepHasARowForEachRun()
    {
        Driver driver;
        driver.open({sweep()});
        const auto* view = driver.find<TableView>("runs");
        QCOMPARE(test::columnOf(view, "name"), (QStringList{"healthy", "optimizer_reset", "slow"}));
        QCOMPARE(test::columnOf(view, "status").value(1), "Optimizer reset");
    }

    void besideTheSidebarNoTableScrollsSideways()
    {
        Driver driver;
        driver.open({Driver::sample()});
        QVERIFY(driver.window.findChild<Sidebar*>()->isVisible());
        for (const auto* name : {"runs", "readout"}) {
            QTRY_COMPARE(driver.find<TableView>(name)->horizontalScrollBar()->maximum(), 0);
        }
        // The picture has the two columns of charts, and neither the controls nor the readout.
        QVERIFY(std::abs(driver.find<CurveBoard>()->picture().width() - 4 * driver.find<CurveView>()->width())
            <= 2);
    }

    void theSidebarFindsRunsAndTicksCompareThem()
    {
        Driver driver;
        driver.window.findChild<Sidebar*>()->addPlace(qs(test::fixture("runs")), false);
        QTest::keyClicks(driver.window.findChild<QLineEdit*>("placeSearch"), "sweep");
        waitUntilIdle();
        auto* found = driver.window.findChild<PlaceTree*>("found");
        for (const int row : {0, 2}) {
            found->setCurrentItem(found->topLevelItem(row));
            QTest::keyClick(found, Qt::Key_Space);
            waitUntilIdle();
        }
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("runs"), "name"), (QStringList{"healthy", "slow"}));
    }

    void aGrowingLogExtendsTheCurve()
    {
        Driver driver;
        driver.write("step_1.safetensors", {{"w", {2}, {3, 4}}});
        driver.write("step_2.safetensors", {{"w", {2}, {3, 5}}});
        QFile log(driver.pathOf("metrics.csv"));
        QVERIFY(log.open(QIODevice::WriteOnly | QIODevice::Unbuffered));
        log.write("step,loss\n1,4\n2,3\n");
        driver.open({driver.pathOf("")});
        const auto values = [&] { return driver.find<CurveView>()->chart().series.at(0).curve->values; };
        QCOMPARE(values(), (std::vector<double>{4, 3}));
        log.write("3,2\n");
        QTRY_COMPARE_WITH_TIMEOUT(values(), (std::vector<double>{4, 3, 2}), 20'000);
    }
};

CKPTVIEW_TEST(TestRunsWindow)

#include "tst_runs_window.moc"

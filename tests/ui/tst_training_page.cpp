#include "tests/ui/driver.h"
#include "ui/charts/curve_view.h"
#include "ui/charts/layer_map_view.h"
#include "ui/look.h"

#include <QPushButton>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestTrainingPage : public QObject {
    Q_OBJECT

    static QString fixture(const std::string& name) { return qs(test::fixture("training/" + name)); }

private Q_SLOTS:
    void aTrainersCheckpointShowsItsScheduleSettingsAndUpdates()
    {
        Driver driver;
        driver.open({fixture("checkpoint-13")}, "training");
        const auto* chart = driver.find<CurveView>("schedule");
        QVERIFY(chart->isVisible());
        QCOMPARE(chart->chart().marks.at(0).x, 13);
        QCOMPARE(chart->chart().extent().second, 24);
        QCOMPARE(test::columnOf(driver.find<TableView>("optimizer_groups"), "weight_decay"),
            (QStringList{"0.1", "0"}));
        QVERIFY(driver.labels().contains("probable, from the order"));
        QCOMPARE(driver.find<LayerMapView>("updateMap")->map()->grid->panels.at(0).columns.size(), 2U);

        const auto* shared = driver.find<TableView>("optimizer_settings");
        QVERIFY(!test::columnOf(shared, "key").contains("betas"));
        driver.find<QPushButton>("unfoldDefaults")->click();
        driver.settle();
        QVERIFY(test::columnOf(shared, "key").contains("betas"));
    }

    void withoutAScanTheMomentsWaitToBeAskedFor()
    {
        Driver driver;
        driver.window.workspace().setAutomaticScanBytes(0);
        driver.open({fixture("adam.pt")}, "training");
        QVERIFY(!driver.find<LayerMapView>("updateMap")->isVisible());
        driver.find<QPushButton>("measureUpdates")->click();
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("adam_updates"), "name").join(' '),
            "0.weight 0.bias 2.weight 2.bias 3.weight");
    }

    void whatIsMissingIsSaidAndTakesNoRoom()
    {
        Driver driver;
        driver.open({fixture("schedules/lambda.pt")}, "training");
        QVERIFY(!driver.find<CurveView>("schedule")->isVisible());
        QVERIFY(driver.labels().contains("is not drawn. The rate comes from a Python function"));
        driver.open({driver.write("bare.safetensors", {{"w", {2}}})}, "training");
        QVERIFY(driver.labels().contains("holds no training state"));
        QVERIFY(!driver.find<TableView>()->isVisible());
    }
};

CKPTVIEW_TEST(TestTrainingPage)
#include "tst_training_page.moc"

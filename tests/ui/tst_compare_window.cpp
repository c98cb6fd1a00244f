#include "tests/ui/driver.h"
#include "ui/charts/heat_view.h"
#include "ui/charts/histogram_view.h"
#include "ui/charts/layer_map_view.h"
#include "ui/charts/line_view.h"
#include "ui/documents/run_document.h"

#include <QComboBox>
#include <QDir>
#include <QLineEdit>
#include <QPushButton>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestCompareWindow : public QObject {
    Q_OBJECT

    static void openPair(Driver& driver)
    {
        driver.open({driver.write("a.safetensors",
                         {{"body.w", {2}, {3, 4}}, {"head.w", {2}, {3, 4}}, {"old.w", {1}, {9}}}),
            driver.write(
                "b.safetensors", {{"body.w", {2}, {3, 4}}, {"head.w", {2}, {3, 5}}, {"new.w", {1}, {8}}})});
    }

    static void type(Driver& driver, const QString& field, const QString& text)
    {
        QTest::keyClicks(driver.find<QLineEdit>(field), text);
        QTest::keyClick(driver.find<QLineEdit>(field), Qt::Key_Return);
        driver.settle();
    }

private Q_SLOTS:
    void showsWhatMovedAndByHowMuch()
    {
        Driver driver;
        openPair(driver);
        auto* view = driver.find<TableView>("tensors");
        QCOMPARE(test::topLinesOf(view, "name"), (QStringList{"body.w", "head.w", "old.w", "new.w"}));
        QCOMPARE(test::topLinesOf(view, "rel_l2"), (QStringList{"0", "0.2", "", ""}));
        QVERIFY(driver.find<QLabel>("verdict")->text().contains("only head.w"));
        QVERIFY(driver.labels().contains("1 missing key (old.w)"));

        view->sortBy("rel_l2", Qt::DescendingOrder);
        driver.settle();
        QCOMPARE(test::topLinesOf(view, "name").value(0), "head.w");
        QTest::mouseClick(driver.find<QPushButton>("changed"), Qt::LeftButton);
        driver.settle();
        driver.trigger("Export CSV", driver.pathOf("diff.csv"));
        const auto lines = qs(test::contentsOf(toPath(driver.pathOf("diff.csv")))).split("\r\n");
        QCOMPARE(lines.size(), 3);
        QVERIFY(lines[1].startsWith("head.w,changed,0.2,1,"));
    }

    void comparingAgainGoesToTheSameTab()
    {
        Driver driver;
        openPair(driver);
        auto& workspace = driver.window.workspace();
        const auto* first = workspace.current();
        const auto paths = workspace.records().back().paths;
        type(driver, "atol", "0.123456789");
        workspace.setCurrentIndex(0);
        workspace.compare(paths[0], paths[1]);
        QCOMPARE(workspace.current(), first);
        QCOMPARE(workspace.count(), 3);

        // A closed one comes back with its own options, to the last digit.
        workspace.closeTab(2);
        workspace.compare(paths[0], paths[1]);
        workspace.reopen();
        driver.settle();
        QCOMPARE(workspace.count(), 4);
        QCOMPARE(driver.find<QLineEdit>("atol")->text(), "0.123456789");
    }

    void barsAreScaledToTheChangesInView()
    {
        Driver driver;
        driver.open({driver.write("a.safetensors", {{"large", {1}, {1}}, {"small", {1}, {1}}}),
            driver.write("b.safetensors", {{"large", {1}, {21}}, {"small", {1}, {1.5}}})});
        auto* view = driver.find<TableView>("tensors");
        const auto barOfLast = [&] {
            view->viewport()->grab();
            return view->model()
                ->index(view->model()->rowCount() - 1, 2)
                .data(TableModel::kBarRole)
                .toDouble();
        };
        QCOMPARE(barOfLast(), 0.5 / 20);
        QTest::keyClicks(driver.find<QLineEdit>("filter"), "small");
        driver.settle();
        QCOMPARE(barOfLast(), 1.0);

        auto* map = driver.find<LayerMapView>();
        QTest::mouseClick(map, Qt::LeftButton, {}, map->centreOf(0));
        driver.settle();
        QCOMPARE(view->currentNode(), 0U);
    }

    void aSidesNetworkIsChosenAndAnAverageIsSaidToBeOne()
    {
        Driver driver;
        const std::vector<test::TestTensor> tensors{
            {"model.fc.weight", {2}, {3, 4}}, {"model_ema.fc.weight", {2}, {3, 5}}};
        driver.open({driver.write("a.safetensors", tensors), driver.write("b.safetensors", tensors)});
        QCOMPARE(driver.window.workspace().current()->status(), Mark::None);
        QTest::keyClick(driver.find<QComboBox>("networkB"), Qt::Key_Down);
        driver.settle();
        QVERIFY(driver.labels().contains("B is a moving average"));
        QCOMPARE(driver.window.workspace().current()->status(), Mark::Warning);

        // A tab that comes back is the same comparison.
        type(driver, "atol", "2");
        driver.trigger("Close tab");
        driver.trigger("Reopen a closed tab");
        QVERIFY(driver.labels().contains("B is a moving average"));
        QCOMPARE(test::columnOf(driver.find<TableView>("tensors"), "status"), QStringList{"close"});
    }

    void inspectsTheSelectedPair()
    {
        Driver driver;
        openPair(driver);
        showView(driver.window, {"", "head.w", "histogram"});
        QCOMPARE(driver.find<HistogramView>()->histograms().size(), 2U);
        showView(driver.window, {"", "head.w", "changes"});
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("largest_changes"), "index"), QStringList{"[1]"});
        QCOMPARE(test::columnOf(driver.find<TableView>("largest_changes"), "gap"), QStringList{"1"});
    }

    void takesTolerancesAMappingAndASwap()
    {
        Driver driver;
        openPair(driver);
        const auto* view = driver.find<TableView>("tensors");
        type(driver, "mapping", "^old=new");
        QCOMPARE(test::columnOf(view, "status"), (QStringList{"identical", "changed", "changed"}));
        type(driver, "rtol", "0.2");
        QCOMPARE(test::columnOf(view, "status"), (QStringList{"identical", "changed", "close"}));
        // From B's side, 1 is within a fifth of 5.
        driver.find<QPushButton>("swap")->click();
        driver.settle();
        QCOMPARE(test::columnOf(view, "status"), (QStringList{"identical", "close", "close"}));
    }

    void twoTracesNameTheDivergentLayer()
    {
        Driver driver;
        driver.open({qs(test::fixture("traces/torch.safetensors")),
            qs(test::fixture("traces/wrong_epsilon.safetensors"))});
        const auto& curve = driver.find<LineView>()->chart();
        QVERIFY(curve.marked.has_value());
        QVERIFY(curve.labels.at(curve.marked.value_or(0)).ends_with(":output"));
        QVERIFY(driver.find<QLabel>("verdict")->text().contains("Norm"));
    }

    void theSampleRunShowsItsDivergence()
    {
        Driver driver;
        driver.open({Driver::sample("diverged")});
        // The sample's script raises the learning rate after epoch 9.
        QVERIFY(
            driver.find<QLabel>("verdict")->text().contains("Last checkpoint without findings: epoch_9.pth"));
        QCOMPARE(driver.find<HeatView>()->chart().marked, std::optional<std::size_t>(9));
        QTest::mouseClick(driver.find<QPushButton>("compareBad"), Qt::LeftButton);
        driver.settle();
        QCOMPARE(driver.window.workspace().current()->title(), "epoch_9.pth → epoch_10.pth");
    }

    void aClickOpensAndTwoPicksCompare()
    {
        Driver driver;
        driver.open({driver.write("1.safetensors", {{"w", {2}, {3, 4}}}),
            driver.write("2.safetensors", {{"w", {2}, {3, 5}}}),
            driver.write("3.safetensors", {{"w", {2}, {3, 5}}})});
        auto* heat = driver.find<HeatView>();
        QCOMPARE(heat->chart().cells.at(1), 0.2);
        heat->repaint();
        for (const auto key : {Qt::Key_Right, Qt::Key_Space, Qt::Key_Right, Qt::Key_Right, Qt::Key_Space}) {
            QTest::keyClick(heat, key);
        }
        driver.settle();
        QCOMPARE(driver.window.workspace().current()->title(), "1.safetensors → 3.safetensors");
        driver.trigger("Close tab");
        QTest::mouseClick(heat, Qt::LeftButton, {}, QPoint(heat->width() / 2, 36));
        driver.settle();
        QCOMPARE(driver.window.workspace().current()->title(), "2.safetensors");
    }

    void followsALiveRunAndWaitsForAHalfWrittenFile()
    {
        Driver driver;
        driver.write("step_1.safetensors", {{"w", {2}, {3, 4}}});
        driver.write("step_2.safetensors", {{"w", {2}, {3, 4}}});
        driver.open({driver.pathOf("")});
        const auto* document = qobject_cast<RunDocument*>(driver.window.workspace().current());
        const auto half = driver.write("step_3.safetensors", {{"w", {2}, {30, 40}}});
        QVERIFY(QFile::resize(half, QFileInfo(half).size() - 4));
        QTRY_COMPARE_WITH_TIMEOUT(document->runs().front()->points.size(), 3U, 20'000);
        driver.settle();
        QVERIFY(document->runs().front()->points[2].isBeingWritten);
        QVERIFY(!document->runs().front()->firstBad());

        driver.write("step_3.safetensors", {{"w", {2}, {30, 40}}});
        QTRY_COMPARE_WITH_TIMEOUT(test::columnOf(driver.find<TableView>("timeline"), "weight_l2"),
            (QStringList{"5", "5", "50"}), 20'000);
        QVERIFY(driver.find<QLabel>("verdict")->text().contains("First trouble at step_3.safetensors"));
    }
};

CKPTVIEW_TEST(TestCompareWindow)
#include "tst_compare_window.moc"

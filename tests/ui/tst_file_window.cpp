#include "tests/ui/driver.h"
#include "ui/charts/bar_list.h"
#include "ui/charts/histogram_view.h"
#include "ui/charts/kernel_view.h"
#include "ui/charts/layer_map_view.h"
#include "ui/charts/norms_view.h"
#include "ui/charts/plane_view.h"
#include "ui/charts/treemap_view.h"
#include "ui/documents/file_document.h"
#include "ui/pages/inspector.h"
#include "ui/single_instance.h"
#include "ui/widgets/base_chooser.h"
#include "ui/widgets/value_grid.h"

#include <QClipboard>
#include <QComboBox>
#include <QDropEvent>
#include <QHeaderView>
#include <QLineEdit>
#include <QMenu>
#include <QMimeData>
#include <QProgressBar>
#include <QPushButton>
#include <QScrollBar>
#include <QSignalSpy>
#include <QSvgRenderer>
#include <QTabWidget>

#include <cmath>
#include <future>

using namespace ckptview;
using namespace ckptview::ui;
using test::Driver;

class TestFileWindow : public QObject {
    Q_OBJECT

    static QString writeSmall(const Driver& driver)
    {
        return driver.write("small.safetensors",
            {{"layers.10.weight", {2, 3}, {1, 2, 3, 4, 5, 6}}, {"layers.2.weight", {4}, {0.1F, NAN, 0, 0}},
                {"head.权重", {1}, {-7}}, {"=cmd.<b>w</b>", {2}, {1, 3}}});
    }

    /// 400 GB of holes: reading it takes far longer than any test.
    static void startLongScan(Driver& driver)
    {
        driver.window.workspace().setAutomaticScanBytes(UINT64_MAX);
        driver.window.workspace().openFile(
            driver.write("long.safetensors", {{"small", {2}, {3, 4}}, {"large", {100'000, 1'000'000}}}));
        QTRY_VERIFY(driver.find<QProgressBar>()->isVisible());
    }

private Q_SLOTS:
    void overviewAddsUpTheFile()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        const auto* groups = driver.find<TableView>("groups");
        QCOMPARE(test::columnOf(groups, "name"), (QStringList{"layers", "head", "=cmd"}));
        QCOMPARE(test::columnOf(groups, "elements"), (QStringList{"10", "1", "2"}));
        QVERIFY(driver.find<BarList>("memory")->accessibleDescription().startsWith(
            "Inference 52 B; Training with Adam 208 B"));
        QCOMPARE(driver.window.workspace().current()->status(), Mark::Error);
        QVERIFY(driver.labels().contains("every value of 4 tensors"));
    }

    void aHealthyModelShowsItsArchitectureAndNoFindings()
    {
        Driver driver;
        driver.open({qs(test::fixture("families/llama"))});
        QVERIFY(driver.labels().contains("LlamaForCausalLM"));
        QVERIFY(!driver.find<TableView>("findings")->isVisible());
        QCOMPARE(driver.window.workspace().current()->status(), Mark::None);
        QCOMPARE(test::columnOf(driver.find<TableView>("groups"), "name").value(0), "Attention");
    }

    void everyPictureLeadsToItsTensors()
    {
        Driver driver;
        driver.open({qs(test::fixture("families/llama"))});
        auto* document = driver.window.workspace().files().front();
        const auto wanted = findTensor(*document->survey(), "model.layers.2.mlp.up_proj.weight");
        auto* map = driver.find<LayerMapView>();
        QTest::mouseClick(map, Qt::LeftButton, {}, map->centreOf(wanted));
        driver.settle();
        QCOMPARE(document->selectedTensor(), wanted);

        document->showPage("overview");
        auto* treemap = driver.find<TreemapView>();
        treemap->toPng();
        QTest::mouseClick(treemap, Qt::LeftButton, {}, {10, 10});
        driver.settle();
        const auto* view = driver.find<TableView>("tensors");
        QCOMPARE(test::columnOf(view, "path").filter("self_attn").size(), 12);
        // Three blocks of 8 × (16 + 8 + 8 + 16).

        QCOMPARE(driver.find<QLabel>("total")->text(), "12 of 30 tensors, 1,152 elements, 2.30 kB");
        QTest::mouseClick(driver.find<QPushButton>("only"), Qt::LeftButton);
        driver.settle();
        QCOMPARE(test::columnOf(view, "path").size(), 30);
        driver.find<QLineEdit>("filter")->setText("self_attn");
        driver.settle();
        QCOMPARE(test::topLinesOf(view, "elements"), QStringList{"1,152"});
    }

    void columnsAreChosenAndTheNameStaysInView()
    {
        Driver driver;
        driver.window.resize(700, 500);
        driver.open({qs(test::fixture("families/llama"))}, "tensors");
        auto* view = driver.find<TableView>("tensors");
        const int last = view->header()->logicalIndexAt(view->header()->length() - 1);
        QVERIFY(view->columnViewportPosition(last) > view->viewport()->width());
        view->horizontalScrollBar()->triggerAction(QScrollBar::SliderToMaximum);
        view->select(5);
        driver.settle();
        QCOMPARE(view->columnViewportPosition(0), 0);
        QVERIFY(view->columnViewportPosition(last) + view->columnWidth(last) <= view->viewport()->width());

        QMenu menu;
        view->fillColumnMenu(menu);
        QCOMPARE(menu.actions().at(0)->text(), "Shape");
        menu.actions().at(0)->trigger();
        QVERIFY(view->isColumnHidden(2));
        hiddenColumns().clear();
    }

    void theInspectorFindsDeadChannelsAndIsNotBlankedByAnOutlier()
    {
        Driver driver;
        std::vector<float> values(400, 1);
        std::fill_n(values.begin(), 20, 0.0F);
        values[21] = -1000;
        driver.open(
            {driver.write("w.safetensors", {{"w", {20, 20}, values}, {"stem", {4, 3, 2, 2}, {1, 2}}})});
        showView(driver.window, {"", "w", "heatmap"});
        QCOMPARE(driver.find<PlaneView>()->topOfScale(), 1.0);
        showView(driver.window, {"", "w", "norms"});
        // √(1000² + 19) over √20.
        QCOMPARE(driver.find<NormsView>("rowNorms")->accessibleDescription(),
            "20 rows: 1 all zero; row 1 is 224 times the median");
        showView(driver.window, {"", "stem", "heatmap"});
        QVERIFY(driver.find<KernelView>()->isVisible() && driver.find<KernelView>()->message().isEmpty());
    }

    void aSwitchShowsTheStoredTensors()
    {
        Driver driver;
        driver.open({qs(test::fixture("quantized/nf4"))}, "tensors");
        QVERIFY(test::columnOf(driver.find<TableView>("tensors"), "path").filter("absmax").isEmpty());
        driver.find<QWidget>("View")->findChildren<QPushButton*>().at(1)->click();
        QCoreApplication::processEvents();
        driver.settle();
        QVERIFY(!test::columnOf(driver.find<TableView>("tensors"), "path").filter("absmax").isEmpty());
    }

    void anAdapterShowsItsUpdateAndThenItsMerge()
    {
        Driver driver;
        const auto adapter = qs(test::fixture("adapters/lora"));
        driver.open({adapter});
        QCOMPARE(driver.find<LayerMapView>()->map()->figure, "RMS of the update");
        Q_EMIT driver.find<BaseChooser>()->baseChosen(qs(test::fixture("adapters/llama")));
        QCoreApplication::processEvents();
        driver.settle();
        QCOMPARE(driver.window.workspace().current()->title(), "llama + lora");
        driver.window.workspace().compare(adapter, adapter + ".merged.safetensors");
        driver.settle();
        QVERIFY2(driver.labels().contains("B is the base with the adapter merged in"),
            qPrintable(driver.labels()));
    }

    void listsEveryFileOfAFolder()
    {
        Driver driver;
        driver.open({qs(test::fixture("layouts/pipeline"))}, "files");
        auto* files = driver.find<TableView>("parts");
        QVERIFY(files->isVisible());
        QCOMPARE(test::columnOf(files, "file").value(0), "unet/diffusion_pytorch_model.safetensors");
        const auto variant =
            test::columnOf(files, "file").indexOf("unet/diffusion_pytorch_model.fp16.safetensors");
        QCOMPARE(test::columnOf(files, "role").value(variant), "ignored");
        QVERIFY(test::columnOf(files, "note").value(variant).contains("fp16 variant"));
    }

    void filtersSortsAndExportsWhatIsInView()
    {
        Driver driver;
        driver.open({writeSmall(driver)}, "tensors");
        auto* view = driver.find<TableView>("tensors");
        QTest::keyClicks(driver.find<QLineEdit>("filter"), "LAYERS weight");
        driver.settle();
        QCOMPARE(test::columnOf(view, "path"), (QStringList{"layers.2.weight", "layers.10.weight"}));
        QTest::mouseClick(view->header()->viewport(), Qt::LeftButton, {}, {20, 8});
        QTest::mouseClick(view->header()->viewport(), Qt::LeftButton, {}, {20, 8});
        driver.settle();
        QCOMPARE(test::columnOf(view, "path"), (QStringList{"layers.10.weight", "layers.2.weight"}));

        driver.trigger("Export CSV", driver.pathOf("out.csv"));
        const auto lines = qs(test::contentsOf(toPath(driver.pathOf("out.csv")))).split("\r\n");
        QCOMPARE(lines.size(), 4);
        QVERIFY(lines[2].startsWith("layers.2.weight,"));
        QVERIFY(lines[1].startsWith(
            R"(layers.10.weight,layers.10.weight,"[2, 3]",float32,parameter,6,24,1,6,3.5,)"));
    }

    void exportsEveryTableForSpreadsheets()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        driver.trigger("Export all tables as CSV", driver.pathOf("tables"));
        const auto tensors = test::contentsOf(toPath(driver.pathOf("tables/tensors.csv")));
        QVERIFY(tensors.starts_with("\xef\xbb\xbfpath,"));
        QVERIFY(qs(tensors).contains("\r\nhead.权重,"));
        QVERIFY(qs(tensors).contains("\r\n'=cmd.<b>w</b>,"));
        QVERIFY(qs(test::contentsOf(toPath(driver.pathOf("tables/findings.csv")))).contains("non_finite"));
    }

    void savesAnHtmlReportInWhichNamesStayText()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        driver.trigger("Save HTML report", driver.pathOf("report.html"));
        const auto html = qs(test::contentsOf(toPath(driver.pathOf("report.html"))));
        QVERIFY(html.contains("&lt;b&gt;w&lt;/b&gt;"));
        QVERIFY(!html.contains("<b>w"));
    }

    void branchesCombineAndNonFiniteRowsAreOneClickAway()
    {
        Driver driver;
        driver.open({writeSmall(driver)}, "tensors");
        auto* view = driver.find<TableView>("tensors");
        QCOMPARE(test::topLinesOf(view, "max"), (QStringList{"3", "-7", "6"}));
        QCOMPARE(test::topLinesOf(view, "nan"), (QStringList{"0", "0", "1"}));
        QVERIFY(view->model()->index(2, 0).data(Qt::DecorationRole).isValid());
        QVERIFY(!view->model()->index(1, 0).data(Qt::DecorationRole).isValid());
        QTest::mouseClick(driver.find<QPushButton>("nonFinite"), Qt::LeftButton);
        driver.settle();
        QCOMPARE(test::columnOf(view, "path"), QStringList{"layers.2.weight"});

        view->select(1);
        QTest::keySequence(view, QKeySequence::Copy);
        QVERIFY(QApplication::clipboard()->text().startsWith("2.weight\t[4]\tfloat32"));
    }

    void aFindingJumpsToItsTensor()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        auto* findings = driver.find<TableView>("findings");
        findings->select(0);
        QTest::keyClick(findings, Qt::Key_Return);
        driver.settle();
        QVERIFY(driver.find<TableView>("tensors")->isVisible());
        QCOMPARE(driver.window.workspace().files().front()->selectedTensor(), 1U);
        const auto& counts = driver.find<HistogramView>()->histograms().at(0).counts;
        QCOMPARE(std::pair(counts.front(), counts.back()), (std::pair<std::uint64_t, std::uint64_t>(2, 1)));
        QVERIFY(QSvgRenderer(driver.find<HistogramView>()->toSvg()).isValid());
        QCOMPARE(QImage::fromData(driver.find<HistogramView>()->toPng()).size(),
            2 * driver.find<HistogramView>()->size());
    }

    void repeatedBlocksFoldIntoOneRow()
    {
        Driver driver;
        driver.open(
            {driver.write("blocks.safetensors", {{"0.w", {2}}, {"1.w", {2}}, {"2.w", {2}}, {"3.w", {5}}})},
            "tensors");
        driver.find<QComboBox>()->setCurrentText("By module, repeats folded");
        driver.settle();
        QCOMPARE(test::topLinesOf(driver.find<TableView>("tensors"), "path"),
            (QStringList{"0 to 2 (3 alike)", "3.w"}));
        QCOMPARE(test::topLinesOf(driver.find<TableView>("tensors"), "elements"), (QStringList{"6", "5"}));
    }

    void theHeatMapKeepsOneNanInAMillion()
    {
        Driver driver;
        std::vector<float> values(1'000'000, 1);
        values[123'456] = NAN;
        driver.open({driver.write("plane.safetensors", {{"w", {1000, 1000}, values}})});
        showView(driver.window, {"", "w", "heatmap"});
        auto* plane = driver.find<PlaneView>();
        QVERIFY(plane->reduced()->cells.size() < values.size() / 4);
        QCOMPARE(
            std::ranges::count_if(plane->reduced()->cells, [](double value) { return std::isnan(value); }),
            1);
        QTest::keyClick(plane, Qt::Key_Plus);
        driver.settle();
        QCOMPARE(plane->reduced()->window.rows, 500U);
    }

    void theGridReachesTheLastOfBillionsOfValues()
    {
        Driver driver;
        driver.window.workspace().setAutomaticScanBytes(0);
        driver.open({driver.write("tall.safetensors", {{"w", {3'000'000'000}, {0.1F, 2}}})}, "tensors");
        driver.find<Inspector>()->showView("values");
        showView(driver.window, {"", "w", "values"});
        auto* grid = driver.find<ValueGrid>();
        QCOMPARE(grid->shownTexts().mid(0, 3), (QStringList{"0.1", "2", "0"}));
        QTest::keyClick(grid, Qt::Key_End);
        driver.settle();
        QCOMPARE(grid->shownWindow().row + grid->shownWindow().rows, 3'000'000'000U);
    }

    void aLargeFileWaitsToBeAskedAndDoesNotLookClean()
    {
        Driver driver;
        driver.window.workspace().setAutomaticScanBytes(10);
        driver.open({writeSmall(driver)});
        QVERIFY(driver.labels().contains("The values are not checked yet."));
        QCOMPARE(driver.find<TableView>("findings")->model()->rowCount(), 0);
        QTest::mouseClick(driver.find<QPushButton>("workButton"), Qt::LeftButton);
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("findings"), "code"), QStringList{"non_finite"});
    }

    void answersDuringAScanAndCancels()
    {
        Driver driver;
        startLongScan(driver);
        driver.window.workspace().showPage("tensors");
        QTRY_VERIFY(driver.find<TableView>("tensors") != nullptr);
        QTRY_COMPARE(test::columnOf(driver.find<TableView>("tensors"), "l2"), (QStringList{"…", "5"}));
        QTest::keyClicks(driver.find<QLineEdit>("filter"), "large");
        QTRY_COMPARE(test::columnOf(driver.find<TableView>("tensors"), "path"), QStringList{"large"});
        QVERIFY(driver.find<QProgressBar>()->isVisible());
        QTest::mouseClick(driver.find<QPushButton>("workButton"), Qt::LeftButton);
        driver.settle();
        QVERIFY(driver.labels().contains("the rest is not checked"));
    }

    void closingATabMidScanStopsItsWork()
    {
        Driver driver;
        startLongScan(driver);
        const QPointer document(driver.window.workspace().current());
        document->select("large");
        QTest::qWait(300);
        QVERIFY(!jobsAreIdle());
        driver.trigger("Close tab");
        QVERIFY(document.isNull());
        QCOMPARE(driver.window.workspace().count(), 0);
    }

    void anOverwrittenFileOffersToReload()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        driver.write("small.safetensors", {{"other.weight", {7}}});
        auto* banner = driver.find<QWidget>("banner");
        QTRY_VERIFY_WITH_TIMEOUT(banner->isVisible(), 20'000);
        QVERIFY(driver.labels().contains("small.safetensors was overwritten"));
        QTest::mouseClick(banner->findChild<QPushButton*>(), Qt::LeftButton);
        driver.settle();
        QCOMPARE(test::columnOf(driver.find<TableView>("groups"), "elements"), QStringList{"7"});
    }

    void saysWhyAFileWillNotOpen()
    {
        Driver driver;
        driver.open({CKPTVIEW_SOURCE_DIR "/LICENSE"});
        QVERIFY(driver.labels().contains("LICENSE: this is a text file"));
    }

    void showsTheTrainingStateAndEveryPageOfTheSample()
    {
        Driver driver;
        driver.open({Driver::sample("diverged/epoch_3.pth")}, "training");
        QCOMPARE(test::columnOf(driver.find<TableView>("param_groups"), "group_1").value(0), "AdamW");
        QCOMPARE(
            test::columnOf(driver.find<TableView>("optimizer_slots"), "name").value(0), "stem.conv.weight");
        QVERIFY(driver.labels().contains("without overflow"));
        for (const auto* page : {"Overview", "Tensors", "Contents"}) {
            driver.trigger(page);
        }
        driver.trigger("Export CSV", driver.pathOf("contents.csv"));
        QVERIFY(qs(test::contentsOf(toPath(driver.pathOf("contents.csv")))).contains("\r\nepoch,int,3\r\n"));
        for (const auto* chart : driver.window.findChildren<Chart*>()) {
            QVERIFY(!chart->accessibleName().isEmpty());
        }
    }

    void copiesTheCodeThatLoadsThisFile()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        auto* menu = driver.window.findChild<QMenu*>("loaders");
        Q_EMIT qobject_cast<QMenu*>(menu->parent())->aboutToShow();
        menu->actions().at(0)->trigger();
        driver.settle();
        QVERIFY(QApplication::clipboard()->text().contains(driver.pathOf("small.safetensors")));
    }

    void listsAnOnnxModelsNodes()
    {
        Driver driver;
        driver.open({qs(test::fixture("onnx/cnn.onnx"))}, "graph");
        QVERIFY(test::topLinesOf(driver.find<TableView>("operators"), "operator").contains("Conv"));
        QTest::keyClicks(driver.find<QLineEdit>("filter"), "no such node");
        driver.settle();
        QCOMPARE(driver.find<TableView>("nodes")->model()->rowCount(), 0);
    }

    void groupsByTheUsersRules()
    {
        Driver driver;
        driver.open({writeSmall(driver)});
        QFile rules(driver.pathOf("rules.json"));
        QVERIFY(rules.open(QFile::WriteOnly));
        rules.write(R"({"version": 1, "groups": [{"name": "Deep", "regex": "\\d\\d"}]})");
        rules.close();
        driver.trigger("Load group rules", rules.fileName());
        QCOMPARE(test::columnOf(driver.find<TableView>("groups"), "elements"), (QStringList{"6", "7"}));
    }

    void droppedFilesOpenSideBySide()
    {
        Driver driver;
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(writeSmall(driver)),
            QUrl::fromLocalFile(driver.write("twice.safetensors", {{"w", {26}}}))});
        QDragEnterEvent enter({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QDropEvent drop({5, 5}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QApplication::sendEvent(&driver.window, &enter);
        QApplication::sendEvent(&driver.window, &drop);
        driver.settle();
        QCOMPARE(driver.window.workspace().count(), 3);
        driver.trigger("Sizes side by side");
        QCOMPARE(test::columnOf(driver.find<TableView>("files"), "times_first"), (QStringList{"1", "2"}));
    }

    void aSecondStartHandsOverItsFiles()
    {
        const QTemporaryDir folder;
        QVERIFY(!SingleInstance(folder.filePath("socket")).handOver({"/a"}));
        SingleInstance first(folder.filePath("socket"));
        first.listen();
        QSignalSpy arrived(&first, &SingleInstance::pathsArrived);
        const QStringList paths{"/a b.pt", "/模型\n.pt"};
        auto second = std::async(
            std::launch::async, [&] { return SingleInstance(folder.filePath("socket")).handOver(paths); });
        QTRY_VERIFY(second.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
        QVERIFY(second.get());
        QCOMPARE(arrived.at(0).at(0).toStringList(), paths);
    }

    void preferencesOutliveTheWindow()
    {
        Preferences(true).addRecentFile("/one");
        Preferences(true).addRecentFile("/two");
        Preferences(true).addRecentFile("/one");
        QCOMPARE(Preferences(true).recentFiles(), (QStringList{"/one", "/two"}));
        QCOMPARE(QSettings(QSettings::IniFormat, QSettings::UserScope, "ckptview", "ckptview")
                     .value("version")
                     .toInt(),
            1);
    }
};

CKPTVIEW_TEST(TestFileWindow)
#include "tst_file_window.moc"

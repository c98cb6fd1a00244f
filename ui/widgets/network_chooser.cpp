#include "ui/widgets/network_chooser.h"

#include "core/io/text.h"
#include "ui/look.h"

#include <QAbstractItemView>
#include <QStandardItemModel>

namespace ckptview::ui {

NetworkChooser::NetworkChooser()
{
    setAccessibleName("Network");
    view()->setMinimumWidth(px(220));
    connect(this, &QComboBox::activated, this, [this](int index) {
        auto options = m_options;
        options.model = itemData(index).toString().toStdString();
        Q_EMIT optionsChosen(options);
    });
}

void NetworkChooser::setSurvey(const Survey& survey)
{
    constexpr std::size_t kMostListedNetworks = 200;
    m_options = survey.options;
    clear();
    for (std::size_t index = 0; index < survey.networks.size(); ++index) {
        const auto& network = survey.networks[index];
        if (index >= kMostListedNetworks && index != survey.chosenNetwork) {
            continue;
        }
        const auto name = network.path.empty() ? "The top level" : oneLine(network.path);
        const auto size =
            qs(counted(network.elements, "element")) + (network.isEma ? ", a moving average" : "");
        addItem(name, qs(network.path));
        setItemData(count() - 1, size, Qt::ToolTipRole);
        if (index == survey.chosenNetwork) {
            setCurrentIndex(count() - 1);
        }
    }
    if (const auto unlisted = survey.networks.size() - static_cast<std::size_t>(count()); unlisted > 0) {
        addItem(qs(withCommas(unlisted)) + " more are not listed");
        static_cast<QStandardItemModel*>(model())->item(count() - 1)->setEnabled(false);
    }
    setFixedWidth(std::min(fontMetrics().horizontalAdvance(currentText()) + px(42), px(170)));
    setToolTip(asTooltip("The network that is taken as the model. " + qs(survey.model().reason)));
}

} // namespace ckptview::ui
